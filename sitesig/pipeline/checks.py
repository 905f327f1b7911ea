"""What must hold of an asset. Dagster blocks only within one run, so consumers enforce these again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from sitesig.errors import RunError
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS, PATIENTS
from sitesig.lake.tables.slides import SITE_YIELD, SLIDE_MANIFEST, SLIDES, TILE_FILES
from sitesig.pipeline.detection.structure import sites_with_changed_structure, slides_with_changed_structure
from sitesig.pipeline.downloads import NOT_DOWNLOADED
from sitesig.pipeline.scope import Scope

_MOST_OFFENDERS_NAMED = 10


@dataclass(frozen=True)
class Check:
    name: str
    asset: str
    description: str
    find_offenders: Callable[[Scope], list[str]]
    # What a failure does: hold back all that follows, fail the run once it has finished, or only warn.
    effect: Literal["block", "fail", "warn"] = "block"
    per_cohort: bool = True

    def describe(self, offenders: list[str]) -> str:
        named = "; ".join(offenders[:_MOST_OFFENDERS_NAMED])
        return f"The check {self.name} failed for {len(offenders)}: {named}. {self.description}"

    def enforce(self, scope: Scope) -> None:
        if offenders := self.find_offenders(scope):
            raise RunError(self.describe(offenders))


def patients_in_two_folds(folds: pd.DataFrame) -> list[str]:
    repeated = folds[folds.duplicated(["outcome", "scheme", "patient"])]
    return [f"{row.patient} ({row.outcome}, {row.scheme})" for row in repeated.itertuples()]


def sites_in_two_preserved_folds(folds: pd.DataFrame, patients: pd.DataFrame) -> list[str]:
    folds = folds.merge(patients, on="patient")
    spread = folds[folds["scheme"] == "preserved"].groupby(["outcome", "site"])["fold"].nunique()
    return [f"{site} ({outcome})" for outcome, site in spread[spread > 1].index]


def _unaccounted_slides(scope: Scope) -> list[str]:
    slides = scope.frame(SLIDES)
    excluded = slides.loc[slides["excluded_reason"].notna(), "slide"]
    balance = scope.frame(SLIDE_MANIFEST)["slide"].value_counts()
    for accounted in (scope.frame(TILE_FILES)["slide"], excluded):
        balance = balance.sub(accounted.value_counts(), fill_value=0)
    return sorted(balance[balance != 0].index)


def _sites_that_lost_most_slides(scope: Scope) -> list[str]:
    sites = scope.frame(SITE_YIELD)
    losers = sites[2 * sites["kept"] < sites["slides"]]
    return [f"{row.site} (kept {row.kept} of {row.slides})" for row in losers.itertuples()]


def _slides_not_delivered(scope: Scope) -> list[str]:
    slides = scope.frame(SLIDES).dropna(subset="source")
    if len(slides) and slides["excluded_reason"].notna().all():
        return [f"all {len(slides)} slides were left out"]
    return [row.source for row in slides.itertuples() if str(row.excluded_reason).startswith(NOT_DOWNLOADED)]


PATIENT_IN_ONE_FOLD = Check(
    "patient_in_one_fold",
    "fold_assignments",
    "No patient may be in two folds, or a model is tested on a patient that it was trained on.",
    lambda scope: patients_in_two_folds(scope.frame(FOLD_ASSIGNMENTS)),
)
SITE_IN_ONE_FOLD = Check(
    "site_in_one_preserved_fold",
    "fold_assignments",
    "No site may be in two preserved folds, or it is not unseen when it is tested.",
    lambda scope: sites_in_two_preserved_folds(scope.frame(FOLD_ASSIGNMENTS), scope.frame(PATIENTS)),
)
SLIDES_ACCOUNTED_FOR = Check(
    "slides_accounted_for",
    "tile_store",
    "Every slide that went in must either have tiles or be excluded with a reason.",
    _unaccounted_slides,
)
SITES_KEEP_THEIR_SLIDES = Check(
    "sites_keep_their_slides",
    "slide_qc",
    "A site that loses most of its slides skews the cohort: see excluded_reason in the table `slides`.",
    _sites_that_lost_most_slides,
    effect="warn",
)
SLIDES_DELIVERED = Check(
    "slides_delivered",
    "slide_qc",
    "The results lack slides that could not be fetched or read: see excluded_reason in the table `slides`.",
    _slides_not_delivered,
    effect="fail",
)
_STRUCTURE_CHANGED = (
    "A normaliser may change colour and sharpness, but this one erased or invented structure, so do not "
    "trust its results. For a CycleGAN, raise `cyclegan.cycle_weight` or `cyclegan.slides`."
)
SLIDES_KEEP_STRUCTURE = Check(
    "slides_keep_structure",
    "final_maps",
    _STRUCTURE_CHANGED,
    slides_with_changed_structure,
    effect="fail",
    per_cohort=False,
)
SITES_KEEP_STRUCTURE = Check(
    "sites_keep_structure",
    "site_normalizers",
    _STRUCTURE_CHANGED,
    sites_with_changed_structure,
    effect="fail",
)
CHECKS = (
    SLIDES_KEEP_STRUCTURE,
    SITES_KEEP_STRUCTURE,
    PATIENT_IN_ONE_FOLD,
    SITE_IN_ONE_FOLD,
    SLIDES_ACCOUNTED_FOR,
    SITES_KEEP_THEIR_SLIDES,
    SLIDES_DELIVERED,
)
