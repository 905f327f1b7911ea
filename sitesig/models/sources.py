"""Where an encoder's weights come from: the Hugging Face hub, Keras, a folder, or a file."""

import json
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from sitesig.atomic import replacing
from sitesig.errors import InputError, RunError
from sitesig.lake.fingerprint import digest_file, digest_value
from sitesig.models.runtime import import_keras
from sitesig.models.settings import XCEPTION, PixelScale

HUB_PREFIX = "hf://"
_WEIGHTS = "model.safetensors"
_CONFIGS = ("config.json", "preprocessor_config.json")


@dataclass(frozen=True)
class Scaling:
    """A network takes (pixel / 255 - mean) / std, per channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    def layer(self, name: str | None = None) -> Any:
        scale = [1 / (255 * std) for std in self.std]
        offset = [-mean / std for mean, std in zip(self.mean, self.std, strict=True)]
        return import_keras().layers.Rescaling(scale, offset, name=name)


SCALINGS: dict[PixelScale, Scaling] = {
    "raw": Scaling((0.0,) * 3, (1 / 255,) * 3),
    "unit": Scaling((0.0,) * 3, (1.0,) * 3),
    "symmetric": Scaling((0.5,) * 3, (0.5,) * 3),
    "imagenet": Scaling((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}


def fetch(name: str) -> Path:
    """The folder or file of an encoder, downloaded if `name` is `hf://OWNER/MODEL`."""
    if name.startswith(HUB_PREFIX):
        return _download(name)
    if name == XCEPTION:
        return _download_xception()
    path = Path(name).expanduser()
    if (path / _CONFIGS[0]).is_file() or (path.is_file() and path.suffix.lower() in (".keras", ".onnx")):
        return path
    raise InputError(
        f"There is no encoder at {path}. Give `{HUB_PREFIX}OWNER/MODEL`, `{XCEPTION}`, a folder with "
        f"{_CONFIGS[0]} and {_WEIGHTS}, or a .keras or .onnx file."
    )


def is_downloaded(name: str) -> bool:
    return name == XCEPTION or name.startswith(HUB_PREFIX)


def source_files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    return sorted(file for file in source.iterdir() if file.suffix in (".json", ".safetensors", ".h5"))


def weights_digest(source: Path, digest: Callable[[Path], str] = digest_file) -> str:
    return digest_value([digest(file) for file in source_files(source)])


def _download(name: str) -> Path:
    from huggingface_hub import constants, snapshot_download, utils
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    constants.HF_HUB_DISABLE_TELEMETRY = True
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    remedy = "or set `model.encoder` to a folder that holds the model's files"
    try:
        with utils.disable_progress_bars():
            folder = snapshot_download(name.removeprefix(HUB_PREFIX), allow_patterns=[_WEIGHTS, *_CONFIGS])
    except (RepositoryNotFoundError, HFValidationError) as error:
        raise InputError(
            f"The model hub has no {name} that you may read. Check the name, log in with `hf auth login` "
            f"if the model is gated, {remedy}."
        ) from error
    except Exception as error:  # the hub's client lets those of its HTTP library through
        raise RunError(
            f"Could not reach the model hub to download {name}. Check the network and the name, {remedy}."
        ) from error
    if not (Path(folder) / _WEIGHTS).is_file():
        raise InputError(f"{name} has no {_WEIGHTS}. Export it to ONNX, and set `model.encoder` to the file.")
    return Path(folder)


def _download_xception() -> Path:
    path = user_cache_path("sitesig") / "xception-imagenet.keras"
    if not path.exists():
        try:
            with redirect_stdout(sys.stderr):
                network = import_keras().applications.Xception(include_top=False, weights="imagenet")
        except ImportError:
            raise
        except Exception as error:  # Keras reports a failed download as a bare Exception
            raise RunError(
                "Could not download Xception's ImageNet weights. Check the network, or set `model.encoder` "
                "to a .keras file of keras.applications.Xception(include_top=False)."
            ) from error
        with replacing(path) as temporary:
            network.save(temporary)
    return path


def stated_preprocessing(folder: Path) -> tuple[Scaling, int | None]:
    """The pixel scaling that a hub model was trained with, and its image size if it states one."""
    config, preprocessor = (_read_config(folder / name) for name in _CONFIGS)
    timm, usual = config.get("pretrained_cfg", {}), SCALINGS["imagenet"]
    mean = timm.get("mean") or preprocessor.get("image_mean") or usual.mean
    std = timm.get("std") or preprocessor.get("image_std") or usual.std
    crop = preprocessor.get("crop_size")
    return Scaling(tuple(mean), tuple(std)), crop["height"] if isinstance(crop, dict) else crop


def _read_config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
