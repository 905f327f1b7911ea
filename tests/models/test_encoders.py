import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import sitesig
from sitesig.errors import InputError
from sitesig.models.encoders import KerasEncoder, OpenVinoEncoder
from sitesig.models.networks import build_networks
from sitesig.models.runtime import import_keras
from sitesig.models.sources import fetch
from tests.studies import write_onnx_encoder

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
TILES = np.random.default_rng(0).integers(0, 256, (9, 32, 32, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("side", "pixels", "scaled"),
    [("side", None, (TILES / 255 - MEAN) / STD), (32, "symmetric", TILES / 127.5 - 1)],
    ids=["any size", "fixed size"],
)
def test_an_onnx_file_gives_what_numpy_computes(tmp_path, side, pixels, scaled):
    kernel = write_onnx_encoder(tmp_path / "net.onnx", side=side)
    patches = scaled.reshape(9, 8, 4, 8, 4, 3)
    expected = np.maximum(np.einsum("nyixjc,ocij->nyxo", patches, kernel), 0).mean(axis=(1, 2))
    encoder = sitesig.load_encoder(tmp_path / "net.onnx", pixels=pixels, precision="float32")
    np.testing.assert_allclose(encoder.embed(TILES), expected, atol=1e-4)
    assert encoder.embed(TILES[:0]).shape == (0, 16)
    assert encoder.embed(np.zeros((2, 48, 48, 3), np.uint8)).shape == (2, 16)


def test_a_keras_file_gives_what_keras_computes(tmp_path):
    keras = import_keras()
    network = keras.Sequential(
        [keras.Input((32, 32, 3)), keras.layers.Rescaling(1 / 255), keras.layers.Conv2D(5, 3)]
    )
    network.save(tmp_path / "net.keras")
    expected = network.predict_on_batch(TILES.astype(np.float32)).mean(axis=(1, 2))
    encoder = sitesig.load_encoder(tmp_path / "net.keras", precision="float32")
    np.testing.assert_allclose(encoder.embed(TILES), expected, atol=1e-4)


def test_both_engines_agree_with_keras_hub_on_real_tiles(real_data):
    folder = fetch("hf://timm/resnet18.a1_in1k")
    network, twin = build_networks(folder, None)
    import keras_hub

    files = sorted((real_data / "images/camelyon17").glob("*.png"))
    tiles = np.stack([np.asarray(Image.open(file).convert("RGB")) for file in files])
    backbone = keras_hub.models.Backbone.from_preset(str(folder))
    expected = backbone.predict_on_batch((tiles / 255 - MEAN) / STD).mean(axis=(1, 2))
    # The second comes from the files that the first has kept.
    loaded = [sitesig.load_encoder("hf://timm/resnet18.a1_in1k", precision="float32") for _ in range(2)]
    for encoder in (OpenVinoEncoder(twin, "float32"), KerasEncoder(network, "float32"), *loaded):
        np.testing.assert_allclose(encoder.embed(tiles), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["absent.onnx", "junk.onnx", "junk.keras"])
def test_what_is_not_an_encoder_is_refused_by_name(tmp_path, name):
    for junk in ("junk.onnx", "junk.keras"):
        (tmp_path / junk).write_text("junk")
    with pytest.raises(InputError, match=name):
        sitesig.load_encoder(tmp_path / name)


@pytest.mark.parametrize("tiles", [TILES / 255, TILES.transpose(0, 3, 1, 2), TILES[0]])
def test_other_layouts_are_refused(tmp_path, tiles):
    write_onnx_encoder(tmp_path / "net.onnx")
    with pytest.raises(InputError, match="uint8 RGB"):
        sitesig.load_encoder(tmp_path / "net.onnx").embed(tiles)


def test_openvinos_telemetry_is_replaced_by_its_stub():
    code = (
        "from sitesig.models.runtime import import_openvino; import_openvino();"
        "from openvino.tools.ovc.telemetry_utils import tm; print(tm.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip().endswith("telemetry_stub")
