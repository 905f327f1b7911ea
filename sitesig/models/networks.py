"""Any encoder as one network from uint8 tiles (N, H, W, 3) to embeddings (N, D)."""

from pathlib import Path
from typing import Any

from sitesig.errors import InputError
from sitesig.models.runtime import import_keras, import_openvino
from sitesig.models.settings import XCEPTION, PixelScale, Precision
from sitesig.models.sources import SCALINGS, Scaling, stated_preprocessing

EXACT = "_float32"
PIXEL_LAYER = f"pixels{EXACT}"


def keras_network(source: Path, pixels: PixelScale | None) -> Any:
    """A hub folder or a .keras file, with resizing, pixel scaling and pooling built in."""
    keras = import_keras()
    try:
        if source.is_dir():
            backbone, stated = _hub_backbone(source)
        else:
            backbone = keras.saving.load_model(source, compile=False)
            stated = SCALINGS["symmetric" if backbone.name == XCEPTION else "raw"]
        return _wrap(backbone, SCALINGS[pixels] if pixels else stated)
    except (ValueError, TypeError, KeyError, AttributeError, OSError) as error:
        raise _unusable(source, "Keras", error) from error


def _hub_backbone(folder: Path) -> tuple[Any, Scaling]:
    import keras_hub

    scaling, size = stated_preprocessing(folder)
    shape = {"image_shape": (size, size, 3)} if size else {}
    return keras_hub.models.Backbone.from_preset(str(folder), **shape), scaling


def _wrap(backbone: Any, scaling: Scaling) -> Any:
    keras = import_keras()
    height, width = backbone.inputs[0].shape[1:3]
    tiles = keras.Input((None, None, 3), dtype="uint8", name="tiles")
    images = scaling.layer(PIXEL_LAYER)(tiles)
    if height:
        images = keras.layers.Resizing(height, width)(images)
    named = getattr(backbone, "input", None)  # a Sequential has none
    output = backbone(dict.fromkeys(named, images) if isinstance(named, dict) else images)
    if len(output.shape) == 4:
        output = keras.layers.GlobalAveragePooling2D(name=f"pooling{EXACT}")(output)
    elif len(output.shape) == 3:
        output = output[:, 0]  # a transformer's class token
    return keras.Model(tiles, output, name="encoder")


def set_precision(network: Any, precision: Precision) -> None:
    """In bfloat16 the weights stay float32, and so do the layers that are named for it."""
    if precision == "bfloat16":
        for layer in network._flatten_layers(include_self=False):
            if not layer.name.endswith(EXACT):
                layer.dtype_policy = "mixed_bfloat16"


def converts_to_openvino() -> bool:
    return import_keras().backend.backend() == "tensorflow"


def openvino_from_keras(network: Any) -> Any:
    import tensorflow as tf

    function = tf.function(lambda tiles: network(tiles, training=False), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec((1, None, None, 3), "uint8"))
    return import_openvino().convert_model(traced)


def openvino_from_onnx(source: Path, pixels: PixelScale | None) -> Any:
    """An ONNX file, channels first or last. A float input gets ImageNet's scaling unless told otherwise."""
    ov = import_openvino()
    try:
        model = ov.Core().read_model(source)
        shape = model.input(0).partial_shape
        channels_first = shape[1] == ov.Dimension(3)
        takes_bytes = model.input(0).element_type == ov.Type.u8
        steps = ov.preprocess.PrePostProcessor(model)
        steps.input().model().set_layout(ov.Layout("NCHW" if channels_first else "NHWC"))
        tensor = steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        scaling = SCALINGS[pixels or ("raw" if takes_bytes else "imagenet")]
        before = steps.input().preprocess().convert_element_type(ov.Type.f32)
        if shape[2].is_static:
            tensor.set_spatial_dynamic_shape()
            before.resize(ov.preprocess.ResizeAlgorithm.RESIZE_LINEAR)
        before.mean([255 * mean for mean in scaling.mean]).scale([255 * std for std in scaling.std])
        model = steps.build()
        output = model.get_results()[0].input_value(0)
        if len(output.partial_shape) == 4:
            output = ov.opset13.reduce_mean(output, [2, 3] if channels_first else [1, 2]).output(0)
        elif len(output.partial_shape) == 3:
            output = ov.opset13.gather(output, 0, 1).output(0)
        return ov.Model([output], model.get_parameters())
    except (RuntimeError, IndexError) as error:
        raise _unusable(source, "OpenVINO", error) from error


def _unusable(source: Path, library: str, error: Exception) -> InputError:
    said = (str(error).strip().splitlines() or [type(error).__name__])[-1][:300]
    return InputError(
        f"{library} cannot use {source} as an encoder ({said}). An encoder takes one batch of RGB images "
        "and gives one array; for an architecture that keras-hub lacks, export it to ONNX."
    )


def build_networks(source: Path, pixels: PixelScale | None) -> tuple[Any | None, Any | None]:
    """The Keras network and its OpenVINO twin. ONNX has no Keras form, and only TensorFlow converts."""
    if source.suffix.lower() == ".onnx":
        return None, openvino_from_onnx(source, pixels)
    network = keras_network(source, pixels)
    return network, openvino_from_keras(network) if converts_to_openvino() else None
