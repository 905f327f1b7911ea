"""From slide scores to the paper's tables. `scores` has the columns of the table `detection_scores`."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import combinations
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from sitesig.bias.fdr import benjamini_hochberg
from sitesig.detection.roc import (
    POINTS,
    choose_thresholds,
    compare_aurocs,
    confusion,
    estimate_auroc,
    shown_fall,
)
from sitesig.detection.settings import ORIGINAL
from sitesig.detection.splits import POST_PROCESSING, TEST

_EXPERIMENT = ["cohort", "network", "variant"]
# Each point's threshold, by network and fold; the final network's fold is 0.
Thresholds = dict[tuple[str, int], dict[str, float]]


def _labelled(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.dropna(subset="cancer").astype({"cancer": bool})


def tabulate_aurocs(scores: pd.DataFrame, *, bootstraps: int, seed: int) -> pd.DataFrame:
    keys, rows = [*_EXPERIMENT, "scorer"], []
    for key, group in scores.groupby(keys, sort=False):
        slides = _labelled(group)
        estimate = asdict(estimate_auroc(slides, bootstraps=bootstraps, seed=seed))
        counts = {"n": len(slides), "positives": int(slides["cancer"].sum())}
        rows.append(dict(zip(keys, key, strict=True)) | counts | estimate)
    return pd.DataFrame(rows)


def thresholds_of(scores: pd.DataFrame) -> Thresholds:
    """Those of each network and fold whose slides are of both classes."""
    slides = _labelled(scores).fillna({"fold": 0})
    return {
        (network, int(fold)): choose_thresholds(rows["score"].to_numpy(), rows["cancer"].to_numpy())
        for (network, fold), rows in slides.groupby(["network", "fold"])
        if rows["cancer"].nunique() == 2
    }


def tabulate_points(scores: pd.DataFrame, fixed: Thresholds) -> pd.DataFrame:
    """Each point as chosen on the scored slides themselves, and as `fixed` beforehand."""
    rows = []
    for key, slides in _labelled(scores).fillna({"fold": 0}).groupby(_EXPERIMENT, sort=False):
        models = list(zip(slides["network"], slides["fold"].astype(int), strict=True))
        for chosen_on, thresholds in ((TEST, thresholds_of(slides)), (POST_PROCESSING, fixed)):
            if slides["cancer"].nunique() < 2 or set(models) - thresholds.keys():
                continue
            for point in POINTS:
                cuts = np.array([thresholds[model][point] for model in models])
                counts = confusion(slides["score"].to_numpy() >= cuts, slides["cancer"].to_numpy())
                threshold = cuts[0] if len(set(models)) == 1 else nan
                named = {"point": point, "chosen_on": chosen_on, "threshold": threshold}
                rows.append(dict(zip(_EXPERIMENT, key, strict=True)) | named | counts)
    return pd.DataFrame(rows)


def tabulate_comparisons(
    scores: pd.DataFrame, development: str, *, bootstraps: int, seed: int
) -> pd.DataFrame:
    groups = {
        key: rows.set_index("slide") for key, rows in _labelled(scores).groupby(_EXPERIMENT, sort=False)
    }
    rows = []
    for baseline, other in _pairs(list(groups)):
        cohort, network, _ = other
        shared = groups[baseline].index.intersection(groups[other].index)
        before, after = groups[baseline].loc[shared], groups[other].loc[shared]
        compared = compare_aurocs(before, after, bootstraps=bootstraps, seed=seed)
        at_home = groups[development, network, ORIGINAL]
        fall = nan if cohort == development else shown_fall(at_home, before, bootstraps=bootstraps, seed=seed)
        won_back = compared.difference / fall
        named = {"baseline_network": baseline[1], "n": len(shared), "won_back": won_back}
        rows.append(dict(zip(_EXPERIMENT, other, strict=True)) | named | asdict(compared))
    return pd.DataFrame(rows).assign(q_value=benjamini_hochberg([row["p_value"] for row in rows]))


def _pairs(experiments: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Within a cohort, what was scored on original slides against each other network or variant."""
    originals_first = sorted(experiments, key=lambda key: key[2] != ORIGINAL)
    pairs = combinations(originals_first, 2)
    return ((one, other) for one, other in pairs if one[0] == other[0] and one[2] == ORIGINAL)
