"""Shuffled batches of stored tiles, decoded, Macenko-normalised and rotated, with no network behind them."""

from itertools import islice
from pathlib import Path

from benchmarks.contenders import Shard, Work

BATCH, _BATCHES_AT_A_TIME = 32, 16


def sitesig(folder: str, shard: Shard) -> Work:
    from functools import cache, partial
    from itertools import chain, count

    import numpy as np

    from sitesig.lake.schema import count_rows
    from sitesig.models.streaming import SlideTiles
    from sitesig.models.training_tiles import TrainingTiles
    from sitesig.pipeline.stains import slide_sample
    from sitesig.stain.conditions import fit_condition, load_condition

    macenko = load_condition("macenko", fit_condition("macenko", None))
    slides = [
        SlideTiles(file, count_rows(file), cache(partial(macenko.for_slide, slide_sample(file))), (0,))
        for file in sorted(Path(folder).glob("data_lake/files/visit_slide/*.tiles.parquet"))
    ]
    tiles = TrainingTiles(slides, np.arange(len(slides)) % 2, BATCH, seed=0)
    batches = chain.from_iterable(tiles.batches(epoch, 0, tiles.steps) for epoch in count())
    return lambda: sum(len(batch) for batch, _ in islice(batches, _BATCHES_AT_A_TIME))


def slideflow(folder: str, shard: Shard) -> Work:
    import slideflow as sf
    from slideflow.io.tensorflow import interleave

    files = sorted(map(str, Path(folder).glob("tfrecords/*.tfrecords")))
    normalizer = sf.norm.autoselect("macenko_fast", backend="tensorflow")
    # sitesig standardises inside the network, so that is left out here too.
    batches = iter(
        interleave(
            files, img_size=299, batch_size=BATCH, normalizer=normalizer, augment="r", standardize=False
        )
    )
    return lambda: sum(len(batch[0]) for batch in islice(batches, _BATCHES_AT_A_TIME))
