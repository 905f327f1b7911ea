"""Pinning the encoder in the lake, so that no later download or machine changes its embeddings."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, library_versions
from sitesig.lake.store import Draft
from sitesig.models.prepared import GRAPH, KERAS, WEIGHTS, prepare
from sitesig.models.runtime import import_keras, import_openvino
from sitesig.models.settings import EncoderSettings
from sitesig.models.sources import fetch, is_downloaded, source_files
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
        key = digest_value([weights, model.pixels, work.version, library_versions()])
        names = prepare(
            encoder_source(scope, model),
            model.pixels,
            draft.file,
            key if is_downloaded(model.encoder) else None,
        )
        usual = fastest_precision(has_keras=KERAS in names, has_openvino=GRAPH in names)
        draft.facts = {"weights": weights, "precision": model.precision or usual}
        scope.report_progress("preparing the encoder", 1, 1)

    # A hub model is known by its name, so that it is fetched once; a local one by its content.
    work = Work(
        "pin_encoder",
        2,
        {} if is_downloaded(model.encoder) else {"encoder": digest_weights()},
        {"model": model},
    )
    with nullcontext() if scope.dry else scope.lake.lock("encoder"):
        return scope.once(work, make)


def open_network(scope: Scope, pinned: Record) -> Any:
    return import_keras().saving.load_model(scope.path(pinned.files[KERAS]))


def open_encoder(scope: Scope, pinned: Record) -> "Encoder":
    from sitesig.models.encoders import KerasEncoder, OpenVinoEncoder, runs_in_keras

    files, precision = pinned.files, pinned.facts["precision"]
    if runs_in_keras(has_keras=KERAS in files, has_openvino=GRAPH in files):
        return KerasEncoder(open_network(scope, pinned), precision)
    model = import_openvino().Core().read_model(scope.path(files[GRAPH]), scope.path(files[WEIGHTS]))
    return OpenVinoEncoder(model, precision)


def digest_source(scope: Scope, source: Path) -> str:
    return digest_value([scope.lake.digest(file) for file in source_files(source)])
