"""Trained networks in the lake: a Keras file, and its OpenVINO twin for CPUs."""

from typing import TYPE_CHECKING, Any

from sitesig.lake.store import Draft
from sitesig.models.networks import converts_to_openvino, openvino_from_keras
from sitesig.models.prepared import KERAS, write_twin
from sitesig.models.runtime import cpu_precision, has_gpu, keras_device
from sitesig.models.settings import Precision
from sitesig.pipeline.encoder import open_encoder
from sitesig.pipeline.scope import Scope

if TYPE_CHECKING:
    from sitesig.models.encoders import Encoder


def store_network(draft: Draft, network: Any) -> None:
    """Its precision is pinned with it, so that another machine does not become a batch effect."""
    network.save(draft.file(KERAS))
    draft.device, draft.facts["precision"] = keras_device("float32"), "float32"
    if converts_to_openvino():
        write_twin(openvino_from_keras(network), draft.file)
        draft.facts["precision"] = "float32" if has_gpu() else cpu_precision()


def open_stored(scope: Scope, name: str, precision: Precision | None) -> "Encoder":
    """The network of a record, at `precision` or else at the pinned one."""
    record = scope.record(name)
    facts = {"precision": precision or record.facts["precision"]}
    return open_encoder(scope, record.model_copy(update={"facts": facts}))
