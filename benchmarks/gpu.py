"""Embedding and fine-tuning on a GPU, against a plain Keras loop over the same stored tiles, as Markdown."""

import argparse
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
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

_PX, _SLIDES, _RECIPE = 299, 16, FineTuneSettings()


def _write_slides(folder: Path, count: int) -> list[SlideTiles]:
    tissue = draw_tissue(_PX, Biology(4, 0.05), np.random.default_rng(0))
    image = encode_tile((246 * np.exp(-tissue @ [[0.9, 1.0, 0.4], [0.2, 1.3, 0.4]])).astype(np.uint8))
    for number in range(_SLIDES):
        write_tiles(folder / f"{number}.parquet", [StoredTile(0, 0, image)] * count, px=_PX, um=302)
    return [SlideTiles(path, count, Condition, (0,)) for path in sorted(folder.iterdir())]


def _rate(work: Callable[[list[SlideTiles]], Any], slides: list[SlideTiles]) -> float:
    work(slides[:2])  # compiles
    start = time.perf_counter()
    work(slides)
    return sum(slide.count for slide in slides) / (time.perf_counter() - start)


def _sitesig(slides: list[SlideTiles], source: Path) -> tuple[float, float]:
    load = partial(keras_network, source, None)
    encoder = KerasEncoder(load(), "bfloat16")
    tuner = FineTuner(load, _RECIPE, px=_PX, classes=2, precision="bfloat16", seed=0)

    def train(some: list[SlideTiles]) -> None:
        tiles = TrainingTiles(some, np.arange(len(some)) % 2, _RECIPE.batch_size, seed=0)
        tuner.fit(tiles.batches(0, 0, tiles.steps), tiles.steps)

    return _rate(lambda some: list(embed_slides(encoder, some)), slides), _rate(train, slides)


def _plain_keras(slides: list[SlideTiles], source: Path) -> tuple[float, float]:
    os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=false"  # as Keras comes, which is faster

    def batches(some: list[SlideTiles]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for number, slide in enumerate(some):
            for tiles in read_tiles(slide.path, _RECIPE.batch_size):
                yield tiles, np.full(len(tiles), number % 2)

    network = keras_network(source, None)
    classifier = build_classifier(keras_network(source, None), _PX, 2, _RECIPE.hidden, "float32")
    classifier.compile(import_keras().optimizers.Adam(), "sparse_categorical_crossentropy")
    return (
        _rate(lambda some: [network.predict_on_batch(tiles) for tiles, _ in batches(some)], slides),
        _rate(lambda some: [classifier.train_on_batch(*batch) for batch in batches(some)], slides),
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
    count = 512 if has_gpu() else _RECIPE.batch_size
    print(f"{keras_device('bfloat16')}, {options.encoder}. The target is 2×.\n")
    print("| Tiles/s | sitesig | Plain Keras, float32 | Ratio |\n|---|--:|--:|--:|")
    spawn = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        slides, source = _write_slides(Path(scratch), count), fetch(options.encoder)
        rates = [pool.submit(contender, slides, source).result() for contender in (_sitesig, _plain_keras)]
    for name, ours, plain in zip(("Embedding", "Fine-tuning"), *rates, strict=True):
        print(f"| {name} | {ours:,.0f} | {plain:,.0f} | {ours / plain:.1f}× |")


if __name__ == "__main__":
    main()
