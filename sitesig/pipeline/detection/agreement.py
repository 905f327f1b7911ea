"""The step that compares each test slide with its rescan, without labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sitesig.detection.agreement import embedding_agreement, score_agreement
from sitesig.detection.experiments import thresholds_of
from sitesig.detection.settings import RESCANNED
from sitesig.detection.splits import POST_PROCESSING, TEST
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.detection import EMBEDDING_AGREEMENT, FINAL_MAPS, SCORE_AGREEMENT
from sitesig.lake.tables.models import SLIDE_EMBEDDINGS
from sitesig.pipeline.detection.sets import scored_maps
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.scope import Scope


def compare_rescans(scope: Scope) -> Record:
    rescans = detection_of(scope).rescans
    inputs = {name: scope.file(SLIDE_EMBEDDINGS, name).sha256 for pair in rescans.items() for name in pair}

    def make() -> dict[Table, pd.DataFrame]:
        return {
            SCORE_AGREEMENT: pd.DataFrame(row for cohort in rescans for row in _of_scores(scope, cohort)),
            EMBEDDING_AGREEMENT: pd.DataFrame(
                row for pair in rescans.items() for row in _of_embeddings(scope, *pair)
            ),
        }

    return scope.derive(
        "rescan_agreement", 1, make, reads=[FINAL_MAPS], inputs=inputs, settings={"rescans": rescans}
    )


def _of_scores(scope: Scope, cohort: str) -> Iterator[dict[str, Any]]:
    maps = scope.frame(FINAL_MAPS)
    (thresholds,) = thresholds_of(scored_maps(maps, POST_PROCESSING)).values()
    scores = scored_maps(maps[maps["cohort"] == cohort], TEST)
    is_rescan = scores["variant"] == RESCANNED
    for variant, pairs in (
        scores[~is_rescan].merge(scores[is_rescan], on="slide").groupby("variant_x", sort=False)
    ):
        figures = score_agreement(pairs["score_x"].to_numpy(), pairs["score_y"].to_numpy(), thresholds["P3"])
        yield {"cohort": cohort, "variant": variant, "n": len(pairs), **figures}


def _of_embeddings(scope: Scope, cohort: str, rescan: str) -> Iterator[dict[str, Any]]:
    both = scope.frame(SLIDE_EMBEDDINGS, rescan).merge(
        scope.frame(SLIDE_EMBEDDINGS, cohort), on=["condition", "slide"]
    )
    for condition, pairs in both.groupby("condition", sort=False):
        if len(pairs) > 1:
            figures = embedding_agreement(np.stack(pairs["embedding_x"]), np.stack(pairs["embedding_y"]))
            yield {"cohort": cohort, "condition": condition, "n": len(pairs), **figures}
