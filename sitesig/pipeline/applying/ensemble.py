"""A cohort's fold models as one scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.records import StoredFile
from sitesig.lake.tables.models import MODEL_CHECKPOINTS
from sitesig.lake.tables.slides import SLIDE_MANIFEST
from sitesig.lineage.training_sets import trained_on
from sitesig.models.heads import RidgeHead
from sitesig.models.streaming import embed_slides
from sitesig.pipeline.applying.new_slides import NewSlide
from sitesig.pipeline.encoder import encoders_of, open_encoder, pin_encoder
from sitesig.pipeline.fine_tunes import fine_tunes
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_matching import guess_patients
from sitesig.pipeline.training import open_classifier
from sitesig.pipeline.treatments import treated_tiles, treatments_by_condition
from sitesig.settings import suggest
from sitesig.slides.files import slide_name


@dataclass(frozen=True)
class SlideScores:
    whole: pd.Series  # by class
    by_tile: pd.DataFrame
    models: int


@dataclass(frozen=True)
class _Member:
    model: Any  # a head, or a network
    classes: Sequence[str]
    trained_on: frozenset[str]


class Ensemble:
    """Averages the preserved-site folds' models, less any that was trained on the slide's patient."""

    def __init__(self, scope: Scope, outcomes: Sequence[str], condition: str) -> None:
        self._scope, self._condition = scope, condition
        models = scope.frame(MODEL_CHECKPOINTS).query("scheme == 'preserved' and condition == @condition")
        if models.empty:
            raise InputError(f"{scope.cohort_name} has no outcome with models. `fold_quality` says why.")
        for name in set(outcomes) - set(models["outcome"]):
            raise InputError(
                f"{scope.cohort_name} has no models of '{name}'. {suggest(name, models['outcome'])}"
            )
        self._members = {
            str(outcome): [self._open(row) for row in rows.itertuples()]
            for outcome, rows in models.groupby("outcome", sort=False)
            if not outcomes or outcome in outcomes
        }
        encoders = encoders_of(scope)
        pinned = pin_encoder(scope, encoders.get(condition, encoders[None]))
        self._encoder = None if fine_tunes(scope) else open_encoder(scope, pinned)
        self._own_slides = scope.frame(SLIDE_MANIFEST)

    def refuse_unknown_classes(self, labels: pd.DataFrame) -> None:
        for outcome, members in self._members.items():
            known = sorted({name for member in members for name in member.classes})
            for name in sorted(set(labels.loc[labels["outcome"] == outcome, "label"]) - set(known)):
                raise InputError(
                    f"'{outcome}' has the class '{name}' there, but the models know only {', '.join(known)}. "
                    "Give the classes the same names in both cohorts, or drop it."
                )

    def _open(self, row: Any) -> _Member:
        record = self._scope.record(row.record)
        patients = frozenset(trained_on(record, row.scheme, row.fold))
        if fine_tunes(self._scope):
            return _Member(open_classifier(self._scope, record), record.facts["classes"], patients)
        head = RidgeHead.load(self._scope.path(StoredFile(path=row.file, sha256=row.sha256)))
        return _Member(head, head.classes, patients)

    def score(self, slide: NewSlide) -> dict[str, SlideScores]:
        own, site = self._own_slides, slide.site or ""
        # Taking a namesake for the same patient costs only some of the models; the reverse would be a leak.
        same = (own["digest"] == slide.digest) | (own["slide"].map(slide_name) == slide_name(slide.slide))
        guessed = guess_patients([slide.slide], list(own["patient"].dropna()))
        patients = {slide.patient, *own.loc[same, "patient"], *guessed.values()}
        treatment = treatments_by_condition(self._scope, [site])[self._condition][site]
        tiles = treated_tiles(self._scope, slide.tile_file, slide.sha256, slide.tiles, treatment)
        embeddings = next(embed_slides(self._encoder, [tiles]))[0] if self._encoder else None

        def apply(member: _Member) -> pd.DataFrame:
            """A row per tile, and a last one for the slide."""
            if embeddings is None:
                scores, _ = next(embed_slides(member.model, [tiles]))
                rows = np.vstack([scores, scores.mean(axis=0)])
            else:
                rows = member.model.predict(np.vstack([embeddings, embeddings.mean(axis=0)]))
            return pd.DataFrame(rows, columns=list(member.classes), dtype=float)

        found = {}
        for outcome, members in self._members.items():
            if parts := [apply(member) for member in members if not patients & member.trained_on]:
                mean = pd.concat(parts).fillna(0).groupby(level=0).mean().sort_index(axis=1)
                found[outcome] = SlideScores(mean.iloc[-1], mean.iloc[:-1], len(parts))
        return found
