"""The artificial signature experiment of Howard et al. 2021: who is in it, and how it is scored."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from sitesig.bias.auroc import fold_aurocs, macro_average
from sitesig.bias.units import codes

CELL = ["confounder_share", "artefact_share"]
NEGATIVES_PER_TARGET = 3  # two controls, and the target's stand-in without the confounder


def draw_experiments(
    positives: Sequence[str],
    negatives: Sequence[str],
    *,
    targets: int,
    shares: Sequence[float],
    draws: int,
    folds: int,
    seed: int,
) -> pd.DataFrame:
    """A row per draw, cell of the grid and patient. Within a draw, a larger share only adds to a smaller."""
    parts, is_target = [], np.arange(NEGATIVES_PER_TARGET * targets) < targets
    for draw in range(1, draws + 1):
        rng = np.random.default_rng([seed, draw])
        without = rng.choice(np.array(negatives, object), len(is_target), replace=False)
        with_confounder = rng.choice(np.array(positives, object), targets, replace=False)
        artefact_rank = np.concatenate([rng.permutation(targets), np.full(2 * targets, targets)])
        fold = np.concatenate([rng.permutation(targets), np.arange(targets, len(is_target))]) % folds + 1
        for confounder, artefact in product(shares, repeat=2):
            swapped = round(confounder * targets)
            patients = np.concatenate([with_confounder[:swapped], without[swapped:]])
            cell = {"draw": draw, **dict(zip(CELL, (confounder, artefact), strict=True))}
            roles = {"fold": fold, "target": is_target, "altered": artefact_rank < round(artefact * targets)}
            parts.append(pd.DataFrame({**cell, "patient": patients, **roles}))
    return pd.concat(parts, ignore_index=True)


def score_experiments(scores: pd.DataFrame) -> pd.DataFrame:
    """A row per condition and cell, from the rows of `draw_experiments` with a `condition` and a `score`."""

    def auroc(rows: pd.DataFrame) -> float:
        return macro_average(
            fold_aurocs(rows[["score"]].to_numpy(), rows[["target"]].to_numpy(), codes(rows["fold"]))
        )

    by_draw = scores.groupby(["condition", *CELL, "draw"], sort=False).apply(auroc)
    cells = by_draw.groupby(["condition", *CELL], sort=False)
    return cells.agg(draws="size", auroc="mean", auroc_sd="std").reset_index()
