"""What a head is fitted and judged on: an outcome's labels and folds, with one condition's embeddings."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sitesig.bias.results import SCHEMES
from sitesig.bias.units import codes
from sitesig.clinical.columns import unit_of
from sitesig.errors import RunError
from sitesig.lake.fingerprint import digest_rows
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.models import SLIDE_EMBEDDINGS
from sitesig.pipeline.checks import PATIENT_IN_ONE_FOLD, SITE_IN_ONE_FOLD
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.folds import labelled_units
from sitesig.pipeline.scope import Scope


@dataclass(frozen=True)
class Dataset:
    units: pd.DataFrame  # patient, slide, site, label, and a <scheme>_fold column per scheme
    features: np.ndarray
    unit: str  # the column that identifies a row: patient or slide
    planned_splits: int

    @property
    def fills_every_fold(self) -> bool:
        """Folds are planned before slides are read, so losses can leave one with nothing to compare."""
        tested = [len(np.unique(self._label[held_out])) > 1 for _, _, held_out in self.splits()]
        return sum(tested) == self.planned_splits

    @cached_property
    def _label(self) -> np.ndarray:
        return codes(self.units["label"])

    def splits(self) -> list[tuple[str, int, np.ndarray]]:
        """Each scheme and fold that leaves two classes to train on, with the mask of its test units."""
        splits = []
        for scheme in SCHEMES:
            folds = np.asarray(self.units.get(f"{scheme}_fold", []))
            for fold in np.unique(folds):
                held_out = folds == fold
                if len(np.unique(self._label[~held_out])) > 1:
                    splits.append((scheme, int(fold), held_out))
        return splits


def pool_slides(
    means: pd.DataFrame, tiles: np.ndarray, owners: np.ndarray | list[np.ndarray]
) -> pd.DataFrame:
    """From each slide's mean over its tiles to each owner's. Gaps in users' features count for nothing."""
    weights = means.notna().mul(tiles, axis=0)
    return (means * weights).groupby(owners).sum() / weights.groupby(owners).sum()


class _Embeddings:
    """One condition's mean embeddings, by slide and by patient."""

    def __init__(self, slides: pd.DataFrame) -> None:
        self._slides = slides[["slide", "patient", "tiles"]]
        self._values = np.stack(slides["embedding"].to_list())
        self.digest = hashlib.sha256(digest_rows(self._slides).encode() + self._values.tobytes()).hexdigest()

    @cached_property
    def by_slide(self) -> pd.DataFrame:
        return pd.DataFrame(self._values, index=self._slides["slide"], dtype=np.float64)

    @cached_property
    def by_patient(self) -> pd.DataFrame:
        """The mean over all of a patient's tiles."""
        return pool_slides(
            self.by_slide, self._slides["tiles"].to_numpy(), self._slides["patient"].to_numpy()
        )


class Datasets:
    """Every pairing of an outcome that has folds with a condition that has embeddings."""

    def __init__(self, scope: Scope) -> None:
        PATIENT_IN_ONE_FOLD.enforce(scope)
        SITE_IN_ONE_FOLD.enforce(scope)
        embeddings = scope.frame(SLIDE_EMBEDDINGS).groupby("condition", sort=False)
        self._embeddings = {str(condition): _Embeddings(rows) for condition, rows in embeddings}
        labelled, self._units = labelled_units(scope), {}
        for outcome, rows in scope.frame(FOLD_ASSIGNMENTS).groupby("outcome", sort=False):
            folds = rows.pivot(index="patient", columns="scheme", values="fold").add_suffix("_fold")
            self._units[str(outcome)] = labelled[str(outcome)].join(folds, on="patient", how="inner")
        self._unit_digests = {outcome: digest_rows(units) for outcome, units in self._units.items()}

    @property
    def conditions(self) -> list[str]:
        return list(self._embeddings)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(outcome, condition) for outcome in self._units for condition in self._embeddings]

    def size(self, outcome: str) -> int:
        return len(self._units[outcome])

    def digests(self, outcome: str, condition: str) -> dict[str, str]:
        return {
            "labels and folds": self._unit_digests[outcome],
            "embeddings": self._embeddings[condition].digest,
        }

    def for_task(self, task: Task) -> Dataset:
        pair = task.arguments["outcome"], task.arguments["condition"]
        if pair not in self.pairs or not self.digests(*pair).items() <= task.work.inputs.items():
            raise RunError("Another run changed this cohort's labels or embeddings meanwhile. Run again.")
        return self.get(*pair)

    def get(self, outcome: str, condition: str) -> Dataset:
        units, embeddings = self._units[outcome], self._embeddings[condition]
        key = unit_of(units)
        values = embeddings.by_slide if key == "slide" else embeddings.by_patient
        planned = int(units.filter(like="_fold").nunique().sum())
        # The others' slides were all excluded, each with its reason in the table `slides`.
        rows = values.index.get_indexer(units[key])
        return Dataset(
            units[rows >= 0].reset_index(drop=True), values.to_numpy()[rows[rows >= 0]], key, planned
        )
