"""Stored predictions in the form that the tests of bias take."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sitesig.bias.units import codes, scored_classes
from sitesig.clinical.columns import unit_of
from sitesig.study.settings import SITE


@dataclass(frozen=True)
class Scored:
    units: pd.DataFrame  # patient, slide, site, label, and a <scheme>_fold column per scheme
    scores: dict[str, np.ndarray]  # scheme -> (units, classes); NaN where a fold had no head
    classes: list[str]

    @property
    def complete(self) -> bool:
        return not any(np.isnan(scores).any() for scores in self.scores.values())

    @property
    def are_probabilities(self) -> bool:
        return all(scores.min() >= 0 and scores.max() <= 1 for scores in self.scores.values())

    @cached_property
    def unscored_classes(self) -> list[str]:
        """Those at too few sites for an AUROC, where the other classes have one."""
        is_class = self.units["label"].to_numpy(str)[:, None] == np.array(self.classes)
        folds = codes(self.units["preserved_fold"]) if "preserved" in self.scores else None
        scored = scored_classes(is_class, codes(self.units["site"]), folds)
        return [name for at, name in enumerate(self.classes) if at not in scored and len(scored) > 1]


def outcome_predictions(predictions: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each outcome and condition, with its rows of `predictions`."""
    for (outcome, condition), rows in predictions.groupby(["outcome", "condition"], sort=False):
        if outcome != SITE:
            yield str(outcome), str(condition), rows


def widen(predictions: pd.DataFrame) -> Scored:
    key = unit_of(predictions)
    units = predictions[["patient", "slide", "site", "label"]].drop_duplicates(key)
    units = units.sort_values(["patient", "slide"], ignore_index=True)
    classes, scores = sorted(predictions["class"].unique()), {}
    row = pd.Index(units[key]).get_indexer(predictions[key])
    column = pd.Index(classes).get_indexer(predictions["class"])
    score, fold = predictions["score"].to_numpy(), predictions["fold"].to_numpy()
    for scheme, own in predictions.groupby("scheme").indices.items():
        wide = scores[str(scheme)] = np.full((len(units), len(classes)), np.nan)
        wide[row[own], column[own]] = score[own]
        scored, first = np.unique(row[own], return_index=True)
        units[f"{scheme}_fold"] = pd.Series(fold[own][first], index=scored)
    return Scored(units, scores, classes)
