"""The step that turns the maps' features into slide scores, and those into the four experiments' results."""

from typing import Any

import pandas as pd

from sitesig.detection.experiments import (
    tabulate_aurocs,
    tabulate_comparisons,
    tabulate_points,
    thresholds_of,
)
from sitesig.detection.splits import POST_PROCESSING, TEST
from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_rows
from sitesig.lake.records import Record
from sitesig.lake.schema import Table, rows_of
from sitesig.lake.store import Draft
from sitesig.lake.tables.detection import (
    DETECTION_COMPARISONS,
    DETECTION_RESULTS,
    DETECTION_SCORES,
    FEATURE_RANKS,
    FINAL_MAPS,
    FOLD_MAPS,
    OPERATING_POINTS,
    SLIDE_CLASSIFIERS,
)
from sitesig.pipeline.detection.sets import scored_maps
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.scope import Scope


def _fit_classifiers(scope: Scope, maps: pd.DataFrame) -> Record:
    """One network's mRMR ranking, and its test slides' scores under the alternatives to T07."""
    from sitesig.detection.features import FEATURES

    known, unknown, seed = scored_maps(maps, POST_PROCESSING), scored_maps(maps, TEST), scope.settings.seed
    if known["cancer"].nunique() < 2:
        raise InputError(
            "Too few post-processing slides could be mapped: see excluded_reason in the tables `fold_maps` "
            "and `final_maps`, and mend or remove those slides."
        )

    def make(draft: Draft) -> None:
        from sitesig.detection.classifiers import alternative_scores
        from sitesig.detection.mrmr import rank_features

        labels = known["cancer"].to_numpy(bool)
        ranks = rank_features(known[FEATURES], labels)
        first = ranks["feature"].iloc[0]
        draft.facts = {
            "cohort": known["cohort"].iloc[0],
            "trained_on": sorted(set(known["patient"])),
            "ranks": rows_of(ranks.assign(rank=ranks.index + 1)),
            "scores": alternative_scores(known[FEATURES], labels, unknown[FEATURES], first=first, seed=seed),
        }

    inputs = {
        "known": digest_rows(known[["cohort", "patient", "cancer", *FEATURES]]),
        "unknown": digest_rows(unknown[FEATURES]),
    }
    return scope.once(Work("fit_slide_classifiers", 1, inputs, {"seed": seed}), make)


def assess_detection(scope: Scope) -> Record:
    detection, maps = detection_of(scope), pd.concat([scope.frame(FOLD_MAPS), scope.frame(FINAL_MAPS)])
    maps = maps.astype({"fold": "Int64"})
    models = [(key, rows) for key, rows in maps.groupby(["network", "fold"], sort=False, dropna=False)]
    fitted = [_fit_classifiers(scope, rows) for _, rows in models]
    options: dict[str, Any] = {"bootstraps": detection.bootstraps, "seed": scope.settings.seed}

    def make() -> dict[Table, pd.DataFrame]:
        by_t07, alternatives, ranks = scored_maps(maps, TEST), [], []
        for ((network, fold), rows), record in zip(models, fitted, strict=True):
            for scorer, values in record.facts["scores"].items():
                alternatives.append(scored_maps(rows, TEST).assign(scorer=scorer, score=values))
            named = {"cohort": detection.development, "network": network, "fold": fold}
            ranks += [named | rank for rank in record.facts["ranks"]]
        others = pd.concat(alternatives)
        return {
            DETECTION_RESULTS: tabulate_aurocs(by_t07, **options),
            DETECTION_SCORES: pd.concat([by_t07, others]),
            SLIDE_CLASSIFIERS: tabulate_aurocs(others, **options),
            FEATURE_RANKS: pd.DataFrame(ranks).astype({"fold": "Int64"}),
            OPERATING_POINTS: tabulate_points(by_t07, thresholds_of(scored_maps(maps, POST_PROCESSING))),
            DETECTION_COMPARISONS: tabulate_comparisons(by_t07, detection.development, **options),
        }

    return scope.derive(
        "detection_results", 2, make, reads=[FOLD_MAPS, FINAL_MAPS], records=fitted, settings=options
    )
