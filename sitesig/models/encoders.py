"""Encoders turn tiles into embeddings: through OpenVINO on a CPU, and through Keras on a GPU."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sitesig.errors import InputError, RunError, naming_extras
from sitesig.models.networks import set_precision
from sitesig.models.prepared import GRAPH, KERAS, WEIGHTS, prepare
from sitesig.models.runtime import cpu_precision, has_gpu, import_keras, import_openvino, keras_device
from sitesig.models.settings import PixelScale, Precision
from sitesig.models.sources import fetch, is_downloaded, weights_digest
from sitesig.parallel import core_count, stream_map


class Encoder(ABC):
    device: str
    batch_size: int

    @abstractmethod
    def embed_batch(self, tiles: np.ndarray) -> np.ndarray:
        """Embed a few tiles. Several threads may call this at once."""

    def embed_window(self, window: np.ndarray) -> np.ndarray:
        """The output for one image, for callers that never have a batch."""
        return self.embed_batch(window[None])[0]

    def embed(self, tiles: np.ndarray) -> np.ndarray:
        """uint8 RGB tiles (N, H, W, 3) to float32 embeddings (N, D), over all cores."""
        tiles = np.asarray(tiles)
        if tiles.dtype != np.uint8 or tiles.ndim != 4 or tiles.shape[3] != 3:
            raise InputError(
                f"Tiles must be uint8 RGB of shape (N, H, W, 3), not {tiles.dtype} of shape {tiles.shape}."
            )
        if not len(tiles):
            return self.embed_batch(np.zeros((1, *tiles.shape[1:]), np.uint8))[:0]
        size = min(self.batch_size, -(-len(tiles) // core_count()))
        batches = (tiles[start : start + size] for start in range(0, len(tiles), size))
        return np.concatenate(list(stream_map(self.embed_batch, batches)))


class OpenVinoEncoder(Encoder):
    """One tile at a time on each core: that stays in cache, and no tile's result depends on another."""

    batch_size = 4

    def __init__(self, model: Any, precision: Precision) -> None:
        if precision == "bfloat16" and cpu_precision() != "bfloat16":
            raise RunError(
                "The encoder is pinned to bfloat16, which this CPU lacks. Mixing precisions is a batch "
                "effect. Set `model.precision: float32` to embed every tile again, or use another machine."
            )
        self.device = f"cpu (OpenVINO, {precision})"
        self._model = model
        self._options = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "NUM_STREAMS": str(core_count()),
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32",
            "ENABLE_CPU_PINNING": False,  # pinned threads of two runs would fight over the same cores
        }
        self._compiled: dict[tuple[int, ...], Any] = {}
        self._idle: dict[tuple[int, ...], list[Any]] = {}
        self._lock = threading.Lock()

    def _take_request(self, shape: tuple[int, ...]) -> Any:
        with self._lock:
            if shape not in self._compiled:
                model = self._model.clone()
                try:
                    model.reshape([1, *shape])
                except RuntimeError as error:
                    raise InputError(f"The encoder cannot take tiles of {shape[0]} px.") from error
                self._compiled[shape] = import_openvino().Core().compile_model(model, "CPU", self._options)
                first = self._compiled[shape].create_infer_request()
                # OpenVINO's bindings deadlock if two threads make the first inference of a process.
                first.infer(np.zeros((1, *shape), np.uint8))
                self._idle[shape] = [first]
            idle = self._idle[shape]
            return idle.pop() if idle else self._compiled[shape].create_infer_request()

    def embed_batch(self, tiles: np.ndarray) -> np.ndarray:
        request = self._take_request(tiles.shape[1:])
        embeddings = [request.infer(tile[None])[0] for tile in np.ascontiguousarray(tiles)]
        self._idle[tiles.shape[1:]].append(request)
        return np.concatenate(embeddings, dtype=np.float32)


class KerasEncoder(Encoder):
    batch_size = 64

    def __init__(self, network: Any, precision: Precision) -> None:
        set_precision(network, precision)
        self.device = keras_device(precision)
        self._network = network
        self._lock = threading.Lock()

    def embed_batch(self, tiles: np.ndarray) -> np.ndarray:
        # A GPU rounds each batch size in its own way, so it is given only one. Each is also compiled anew.
        size = self.batch_size if has_gpu() else 1 << (len(tiles) - 1).bit_length()
        padding = -len(tiles) % size
        padded = np.pad(tiles, [(0, padding), (0, 0), (0, 0), (0, 0)]) if padding else tiles
        return self._predict(padded)[: len(tiles)]

    def embed_window(self, window: np.ndarray) -> np.ndarray:
        return self._predict(window[None])[0]

    def _predict(self, tiles: np.ndarray) -> np.ndarray:
        with self._lock:
            return np.asarray(self._network.predict_on_batch(tiles), np.float32)


@naming_extras()
def load_encoder(
    name: str | Path, *, precision: Precision | None = None, pixels: PixelScale | None = None
) -> Encoder:
    """Load `hf://OWNER/MODEL`, a folder of such a model's files, or a `.keras` or `.onnx` file.

    `precision` defaults to the fastest that this machine has. `pixels` says what a file's network
    expects: `raw` (0 to 255; the default for Keras), `unit`, `symmetric` or `imagenet` (for ONNX).
    """
    source = fetch(str(name))
    weights = weights_digest(source) if is_downloaded(str(name)) else None
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        place = Path(folder).joinpath
        files = prepare(source, pixels, place, weights)
        return open_prepared(files, place, precision or fastest_precision(files))


def open_prepared(files: Collection[str], place: Callable[[str], Path], precision: Precision) -> Encoder:
    if _runs_in_keras(files):
        return KerasEncoder(import_keras().saving.load_model(place(KERAS)), precision)
    return OpenVinoEncoder(import_openvino().Core().read_model(place(GRAPH), place(WEIGHTS)), precision)


def _runs_in_keras(files: Collection[str]) -> bool:
    return KERAS in files and (GRAPH not in files or has_gpu())


def fastest_precision(files: Collection[str]) -> Precision:
    if _runs_in_keras(files):
        return "bfloat16" if has_gpu() else "float32"
    return cpu_precision()
