"""The step that scores each patient with the models that were not trained on them."""

from typing import Any

import numpy as np
import pandas as pd

from sitesig.lake.fingerprint import digest_value
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS, LABELS
from sitesig.lake.tables.models import GIVEN_SCORES, MODEL_CHECKPOINTS, PREDICTIONS
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.models.heads import RidgeHead
from sitesig.pipeline.datasets import Dataset, Datasets
from sitesig.pipeline.fine_tunes import fine_tunes
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.training import held_out_scores


def predict(scope: Scope) -> Record:
    datasets = scope.recall(Datasets)
    if scope.cohort.scores.columns:
        reads = [GIVEN_SCORES, FOLD_ASSIGNMENTS, LABELS, MODEL_CHECKPOINTS]
        return scope.derive("adopt_scores", 1, lambda: {PREDICTIONS: _given_scores(scope)}, reads=reads)

    def make() -> dict[Table, pd.DataFrame]:
        parts, slides = [pd.DataFrame()], scope.frame(TILE_FILES) if fine_tunes(scope) else None
        checkpoints = scope.frame(MODEL_CHECKPOINTS).groupby(["outcome", "condition"], sort=False)
        for (outcome, condition), models in checkpoints:
            data = datasets.get(str(outcome), str(condition))
            parts.append(_score(scope, data, models, slides).assign(outcome=outcome, condition=condition))
        return {PREDICTIONS: pd.concat(parts)}

    inputs = {"datasets": digest_value([datasets.digests(*pair) for pair in datasets.pairs])}
    return scope.derive("predictions", 1, make, reads=[MODEL_CHECKPOINTS], inputs=inputs)


def _given_scores(scope: Scope) -> pd.DataFrame:
    folds = scope.frame(FOLD_ASSIGNMENTS).merge(scope.frame(LABELS), on=["outcome", "patient"])
    scores = scope.frame(GIVEN_SCORES).drop(columns="fold")
    return scores.merge(folds, on=["patient", "slide", "scheme"]).assign(condition=scope.conditions[0])


def _score(scope: Scope, data: Dataset, models: pd.DataFrame, slides: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each model, each unit that it held out, and each class."""
    classes, rows, scores = sorted(data.units["label"].unique()), [], []
    for model in models.itertuples():
        rows.append(held_out := np.flatnonzero(data.units[f"{model.scheme}_fold"].to_numpy() == model.fold))
        # A class that no training patient had scores 0.
        scores.append(
            _scores_of(scope, data, model, held_out, slides).reindex(columns=classes, fill_value=0.0)
        )
    repeats = [len(held_out) * len(classes) for held_out in rows]
    return data.units.iloc[np.concatenate(rows).repeat(len(classes))].assign(
        **{name: models[name].to_numpy().repeat(repeats) for name in ("scheme", "fold")},
        **{"class": classes * sum(map(len, rows)), "score": np.concatenate(scores).ravel()},
    )


def _scores_of(
    scope: Scope, data: Dataset, model: Any, held_out: np.ndarray, slides: pd.DataFrame | None
) -> pd.DataFrame:
    if slides is None:
        head = RidgeHead.load(scope.path(StoredFile(path=model.file, sha256=model.sha256)))
        return pd.DataFrame(head.predict(data.features[held_out]), columns=head.classes)
    scores = held_out_scores(scope, scope.record(model.record), slides, data.unit)
    return scores.loc[data.units[data.unit].iloc[held_out]]
