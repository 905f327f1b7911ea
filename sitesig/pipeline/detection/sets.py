"""The step that splits the patients into sets, and the rows of one fold."""

import pandas as pd

from sitesig.detection.splits import NORMALIZER, TEST, choose_slides, split_development
from sitesig.errors import InputError
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.detection import DETECTION_SETS, DETECTION_SLIDES
from sitesig.pipeline.detection.scans import usable_slides
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.scope import Scope


def split_patients(scope: Scope) -> Record:
    detection, folds, seed = detection_of(scope), scope.settings.folds, scope.settings.seed
    holds_out = detection.hold_out_cyclegan_patients and "cyclegan" in detection.normalizers
    held_out = scope.settings.cyclegan.slides if holds_out else 0

    def make() -> dict[Table, pd.DataFrame]:
        slides = usable_slides(scope)
        development = split_development(_of_cohort(slides, detection.development), folds, seed)
        parts = [development.assign(cohort=detection.development)]
        for cohort in detection.tests:
            own = _of_cohort(slides, cohort)
            subsets = dict.fromkeys(
                slides.loc[slides["cohort"] == detection.rescans.get(cohort), "patient"], TEST
            )
            subsets |= dict.fromkeys(own["patient"], TEST)
            subsets |= dict.fromkeys(choose_slides(own, held_out, seed)["patient"], NORMALIZER)
            if TEST not in subsets.values():
                raise InputError(
                    f"The CycleGAN would take all {len(subsets)} patients of {cohort}, leaving none to test. "
                    "Lower `cyclegan.slides`, or take cyclegan out of `detection.normalizers`."
                )
            parts.append(
                pd.DataFrame(sorted(subsets.items()), columns=["patient", "subset"]).assign(cohort=cohort)
            )
        return {DETECTION_SETS: pd.concat(parts).astype({"fold": "Int64"})}

    def _of_cohort(slides: pd.DataFrame, cohort: str) -> pd.DataFrame:
        if not (slides["cohort"] == cohort).any():
            first = scope.frame(DETECTION_SLIDES).set_index("cohort").loc[[cohort]].iloc[0]
            raise InputError(
                f"No slide of {cohort} can be used. For {first['slide']}, {first['excluded_reason']}"
            )
        return slides[slides["cohort"] == cohort]

    settings = {"folds": folds, "seed": seed, "held_out": held_out, "rescans": detection.rescans}
    return scope.derive("detection_sets", 1, make, reads=[DETECTION_SLIDES], settings=settings)


def in_fold(rows: pd.DataFrame, fold: int | None) -> pd.DataFrame:
    return rows[rows["fold"].isna() if fold is None else rows["fold"] == fold]


def with_subsets(scope: Scope, rows: pd.DataFrame, fold: int | None) -> pd.DataFrame:
    """The rows whose patient is in a set of this fold, with that set."""
    return rows.merge(
        in_fold(scope.frame(DETECTION_SETS), fold).drop(columns="fold"), on=["cohort", "patient"]
    )


def scored_maps(maps: pd.DataFrame, subset: str) -> pd.DataFrame:
    """The subset's maps that could be made, with T07 as their score."""
    made = maps[maps["excluded_reason"].isna() & (maps["subset"] == subset)]
    return made.assign(scorer="t07", score=made["t07"])
