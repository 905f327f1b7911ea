"""Embedding and fine-tuning on a GPU, against a plain Keras loop over the same stored tiles, as Markdown."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sitesig.models.classifier import build_classifier
from sitesig.models.encoders import KerasEncoder
from sitesig.models.fine_tuning import FineTuner
from sitesig.models.networks import keras_network
from sitesig.models.runtime import has_gpu, import_keras, keras_device
from sitesig.models.settings import EncoderSettings, FineTuneSettings
from sitesig.models.sources import fetch
from sitesig.models.streaming import SlideTiles, embed_slides
from sitesig.models.training_tiles import TrainingTiles
from sitesig.slides.tile_file import StoredTile, encode_tile, read_tiles, write_tiles
from sitesig.stain.conditions import Condition
from sitesig.synthetic.tissue import Biology, draw_tissue

_PX, _SLIDES, _RECIPE = 299, 4, FineTuneSettings()


def _write_slides(folder: Path, count: int) -> list[SlideTiles]:
    tissue = draw_tissue(_PX, Biology(4, 0.05), np.random.default_rng(0))
    image = encode_tile((246 * np.exp(-tissue @ [[0.9, 1.0, 0.4], [0.2, 1.3, 0.4]])).astype(np.uint8))
    for number in range(_SLIDES):
        write_tiles(folder / f"{number}.parquet", [StoredTile(0, 0, image)] * count, px=_PX, um=302)
    return [SlideTiles(path, count, Condition, (0,)) for path in sorted(folder.iterdir())]


def _seconds(work: Callable[[], Any]) -> float:
    work()  # compiles
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _races(slides: list[SlideTiles], load: Callable[[], Any]) -> Iterator[tuple[str, float, float]]:
    def plain_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for number, slide in enumerate(slides):
            yield from (
                (tiles, np.full(len(tiles), number % 2))
                for tiles in read_tiles(slide.path, _RECIPE.batch_size)
            )

    encoder, network = KerasEncoder(load(), "bfloat16"), load()
    yield (
        "Embedding",
        _seconds(lambda: list(embed_slides(encoder, slides))),
        _seconds(lambda: [network.predict_on_batch(tiles) for tiles, _ in plain_batches()]),
    )
    tuner = FineTuner(load, _RECIPE, px=_PX, classes=2, precision="bfloat16", seed=0)
    tiles = TrainingTiles(slides, np.arange(len(slides)) % 2, _RECIPE.batch_size, seed=0)
    plain = build_classifier(load(), _PX, 2, _RECIPE.hidden, "float32")
    plain.compile(import_keras().optimizers.Adam(), "sparse_categorical_crossentropy")
    yield (
        "Fine-tuning",
        _seconds(lambda: tuner.fit(tiles.batches(0, 0, tiles.steps), tiles.steps)),
        _seconds(lambda: [plain.train_on_batch(*batch) for batch in plain_batches()]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--encoder", default=EncoderSettings().encoder, help="such as xception, or a folder")
    parser.add_argument(
        "--allow-cpu", action="store_true", help="run a few tiles without a GPU, to check that it works"
    )
    options = parser.parse_args()
    if not (has_gpu() or options.allow_cpu):
        parser.exit(1, "There is no GPU here.\n")
    count = 2048 if has_gpu() else _RECIPE.batch_size
    print(f"{keras_device('bfloat16')}, {options.encoder}. The target is 2×.\n")
    print("| Tiles/s | sitesig | Plain Keras, float32 | Ratio |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        slides, tiles = _write_slides(Path(scratch), count), _SLIDES * count
        for name, ours, plain in _races(slides, lambda: keras_network(fetch(options.encoder), None)):
            print(f"| {name} | {tiles / ours:,.0f} | {tiles / plain:,.0f} | {plain / ours:.1f}× |")


if __name__ == "__main__":
    main()
