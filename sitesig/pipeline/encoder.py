"""Pinning the encoder in the lake, so that no later download or machine changes its embeddings."""

from typing import TYPE_CHECKING

from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record
from sitesig.lake.store import Draft
from sitesig.models.runtime import fastest_precision, import_keras, import_openvino
from sitesig.models.settings import ModelSettings
from sitesig.models.sources import HUB_PREFIX, fetch, source_files
from sitesig.pipeline.scope import Scope

if TYPE_CHECKING:
    from sitesig.models.encoders import Encoder

_KERAS, _GRAPH, _WEIGHTS = "network.keras", "network.xml", "network.bin"


def pin_encoder(scope: Scope, model: ModelSettings) -> Record:
    """The stored network, whose facts are its `weights` digest and its `precision`."""
    on_hub = model.encoder.startswith(HUB_PREFIX)
    name = model.encoder if on_hub else str(scope.study.locate(model.encoder))

    def digest_weights() -> str:
        return digest_value([scope.lake.digest(file) for file in source_files(fetch(name))])

    def make(draft: Draft) -> None:
        from sitesig.models.encoders import build_networks

        scope.report_progress("preparing the encoder", 0, 1)
        network, twin = build_networks(fetch(name), model.pixels)
        if network is not None:
            network.save(draft.file(_KERAS))
        if twin is not None:
            import_openvino().serialize(twin, draft.file(_GRAPH), draft.file(_WEIGHTS))
        usual = "float32" if twin is None else fastest_precision()
        draft.facts = {"weights": digest_weights(), "precision": model.precision or usual}
        scope.report_progress("preparing the encoder", 1, 1)

    # A hub model is known by its name, so that it is fetched once; a local one by its content.
    work = Work("pin_encoder", 1, {} if on_hub else {"encoder": digest_weights()}, {"model": model})
    with scope.lake.lock("encoder"):
        return scope.once(work, make)


def open_encoder(scope: Scope, pinned: Record) -> "Encoder":
    from sitesig.models.encoders import KerasEncoder, OpenVinoEncoder, runs_in_keras

    files, precision = pinned.files, pinned.facts["precision"]
    if runs_in_keras(has_keras=_KERAS in files, has_openvino=_GRAPH in files):
        return KerasEncoder(import_keras().saving.load_model(scope.path(files[_KERAS])), precision)
    model = import_openvino().Core().read_model(scope.path(files[_GRAPH]), scope.path(files[_WEIGHTS]))
    return OpenVinoEncoder(model, precision)
