"""An encoder as the files that run it. Preparing one takes many seconds, so a downloaded one's are kept."""

import errno
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from sitesig.atomic import read_json, replacing, write_json
from sitesig.lake.fingerprint import digest_file, digest_value
from sitesig.lake.records import library_versions
from sitesig.models.networks import build_networks
from sitesig.models.runtime import import_openvino
from sitesig.models.settings import PixelScale

KERAS, GRAPH, WEIGHTS = "network.keras", "network.xml", "network.bin"
CODE_VERSION = 2


def prepare(
    source: Path, pixels: PixelScale | None, place: Callable[[str], Path], weights: str | None
) -> list[str]:
    """Write each file to its `place`, and return their names. Given a digest of the `weights`, keep them."""
    key = weights and digest_value([weights, pixels, CODE_VERSION, library_versions()])
    cache = user_cache_path("sitesig") / "encoders" / str(key)
    kept = read_json(cache / "checksums.json") if key else None
    if kept and all((cache / name).is_file() and digest_file(cache / name) == kept[name] for name in kept):
        for name in kept:
            shutil.copyfile(cache / name, place(name))
        return list(kept)

    network, twin = build_networks(source, pixels)
    if network is not None:
        network.save(place(KERAS))
    if twin is not None:
        write_twin(twin, place)
    names = [name for name in (KERAS, GRAPH, WEIGHTS) if place(name).exists()]
    if key and GRAPH in names:
        with suppress(OSError):  # a home that cannot be written only costs time
            for name in names:
                with replacing(cache / name) as temporary:
                    shutil.copyfile(place(name), temporary)
            write_json(cache / "checksums.json", {name: digest_file(place(name)) for name in names})
    return names


def write_twin(twin: Any, place: Callable[[str], Path]) -> None:
    """Save an OpenVINO model. Its writer can fail in silence on a full disk, so it is read back."""
    openvino = import_openvino()
    try:
        openvino.serialize(twin, place(GRAPH), place(WEIGHTS))
        openvino.Core().read_model(place(GRAPH), place(WEIGHTS))
    except RuntimeError as error:
        raise OSError(
            errno.EIO, "It could not be written; the disk may be full", str(place(WEIGHTS))
        ) from error
