"""Pinning the encoder in the lake, so that no later download or machine changes its embeddings."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record
from sitesig.lake.store import Draft
from sitesig.models.prepared import CODE_VERSION, KERAS, prepare
from sitesig.models.runtime import import_keras
from sitesig.models.settings import EncoderSettings
from sitesig.models.sources import fetch, is_downloaded, weights_digest
from sitesig.pipeline.scope import Scope

if TYPE_CHECKING:
    from sitesig.models.encoders import Encoder


def encoders_of(scope: Scope) -> dict[str | None, EncoderSettings]:
    """The study's encoder, under None, and those that it is compared with."""
    return dict([(None, scope.settings.model.encoder_settings), *scope.settings.other_encoders.items()])


def encoder_source(scope: Scope, model: EncoderSettings) -> Path:
    return fetch(model.encoder if is_downloaded(model.encoder) else str(scope.study.locate(model.encoder)))


def pin_encoder(scope: Scope, model: EncoderSettings) -> Record:
    """The stored network, whose facts are its `weights` digest and its `precision`."""

    def digest_weights() -> str:
        return digest_source(scope, encoder_source(scope, model))

    def make(draft: Draft) -> None:
        from sitesig.models.encoders import fastest_precision

        scope.report_progress("preparing the encoder", 0, 1)
        weights = digest_weights()
        names = prepare(
            encoder_source(scope, model),
            model.pixels,
            draft.file,
            weights if is_downloaded(model.encoder) else None,
        )
        usual = fastest_precision(names)
        draft.facts = {"weights": weights, "precision": model.precision or usual}
        scope.report_progress("preparing the encoder", 1, 1)

    # A hub model is known by its name, so that it is fetched once; a local one by its content.
    work = Work(
        "pin_encoder",
        CODE_VERSION,
        {} if is_downloaded(model.encoder) else {"encoder": digest_weights()},
        {"model": model},
    )
    with nullcontext() if scope.dry else scope.lake.lock("encoder"):
        return scope.once(work, make)


def open_network(scope: Scope, pinned: Record) -> Any:
    return import_keras().saving.load_model(scope.path(pinned.files[KERAS]))


def open_encoder(scope: Scope, pinned: Record) -> "Encoder":
    from sitesig.models.encoders import open_prepared

    return open_prepared(pinned.files, lambda name: scope.path(pinned.files[name]), pinned.facts["precision"])


def digest_source(scope: Scope, source: Path) -> str:
    return weights_digest(source, scope.lake.digest)
