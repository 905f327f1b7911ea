"""These run on the default backend, and `test_on_jax` runs the small ones again on JAX."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sitesig.errors import InputError, RunError
from sitesig.models import sources
from sitesig.models.classifier import load_classifier
from sitesig.models.encoders import KerasEncoder
from sitesig.models.fine_tuning import FineTuner
from sitesig.models.networks import keras_network
from sitesig.models.runtime import import_keras
from sitesig.models.settings import FineTuneSettings, ModelSettings
from sitesig.models.training_tiles import TrainingTiles
from tests.models.tiles import striped_tiles, write_slide
from tests.studies import write_keras_encoder


@pytest.fixture
def tiles(tmp_path):
    slides = [
        write_slide(tmp_path / f"{n}.parquet", striped_tiles(24, period, n))
        for n, period in enumerate((4, 16))
    ]
    return TrainingTiles(slides, np.arange(2), 8, seed=0)


def tuner(tmp_path, precision="float32"):
    if not (tmp_path / "net.keras").exists():
        write_keras_encoder(tmp_path / "net.keras")
    settings = FineTuneSettings(epochs=6, learning_rate=0.01, hidden=16)
    return FineTuner(
        lambda: keras_network(tmp_path / "net.keras", None),
        settings,
        px=32,
        classes=2,
        precision=precision,
        seed=0,
    )


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_learns_and_its_checkpoint_gives_the_same_scores(tmp_path, tiles, precision):
    trained = tuner(tmp_path, precision)
    curve = trained.train(tiles, tmp_path / "partial.npz")
    assert [point["step"] for point in curve] == [6, 12, 18, 24, 30, 36]
    assert curve[-1]["loss"] < curve[0]["loss"] / 2
    trained.network.save(tmp_path / "done.keras")
    unseen = np.concatenate([striped_tiles(8, 4, 7), striped_tiles(8, 16, 8)])
    scores = load_classifier(tmp_path / "done.keras", precision).embed(unseen)
    assert scores.argmax(axis=1).tolist() == [0] * 8 + [1] * 8
    np.testing.assert_allclose(scores, KerasEncoder(trained.network, precision).embed(unseen), atol=1e-5)
    assert load_classifier(tmp_path / "done.keras", precision, activations=True).embed(unseen).shape == (
        16,
        16,
    )
    assert trained.network.get_layer("hidden").compute_dtype == precision


def test_an_interrupted_training_ends_as_an_undisturbed_one(tmp_path, tiles):
    first, steps_seen = tuner(tmp_path), []
    whole = first.train(tiles, tmp_path / "whole.npz")
    weights = first.network.get_weights()

    def interrupt(done, total):
        if done == 12:
            raise KeyboardInterrupt

    # The same tuner again, so this also shows that nothing of one model carries over to the next.
    with pytest.raises(KeyboardInterrupt):
        first.train(tiles, tmp_path / "partial.npz", interrupt)
    second = tuner(tmp_path)
    resumed = second.train(tiles, tmp_path / "partial.npz", lambda done, total: steps_seen.append(done))
    assert steps_seen[0] == 12
    assert resumed == [pytest.approx(point, rel=1e-4) for point in whole]
    for ours, theirs in zip(second.network.get_weights(), weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)

    (tmp_path / "partial.npz").write_bytes((tmp_path / "partial.npz").read_bytes()[:-999])
    assert second.train(tiles, tmp_path / "partial.npz") == resumed


def test_brightness_and_contrast_are_standardised_away(tmp_path):
    network, dim = KerasEncoder(tuner(tmp_path).network, "float32"), striped_tiles(4, 4, 0) // 3
    np.testing.assert_allclose(network.embed(dim), network.embed(2 * dim + 40), atol=1e-4)


def test_divergence_names_the_learning_rate(tmp_path, tiles):
    write_keras_encoder(tmp_path / "net.keras")
    network = import_keras().saving.load_model(tmp_path / "net.keras")
    network.set_weights([weights * 1e30 for weights in network.get_weights()])
    network.save(tmp_path / "net.keras")
    with pytest.raises(InputError, match="learning_rate"):
        tuner(tmp_path).train(tiles, tmp_path / "partial.npz")


def test_xception_loads_trains_saves_and_reloads_at_the_papers_size(tmp_path, monkeypatch):
    """A file of random weights stands in for the download of ImageNet's."""
    keras = import_keras()
    from keras.src.utils import file_utils

    def unreachable(*_, **__):
        raise Exception("URL fetch failure")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(file_utils, "get_file", unreachable)
    model = ModelSettings(training="finetune", finetune={"epochs": 1})
    with pytest.raises(RunError, match="Xception's ImageNet weights"):
        sources.fetch(model.encoder)
    published = keras.applications.Xception(include_top=False, weights=None)
    published.save_weights(tmp_path / "random.weights.h5")
    monkeypatch.setattr(file_utils, "get_file", lambda *_, **__: str(tmp_path / "random.weights.h5"))

    xception = FineTuner(
        lambda: keras_network(sources.fetch(model.encoder), None),
        model.finetune,
        px=299,
        classes=2,
        precision="float32",
        seed=0,
    )
    # Chollet's network without its top, then the hidden and softmax layers.
    assert xception.network.count_params() == 20_861_480 + 2049 * 500 + 501 * 2
    np.testing.assert_array_equal(xception.network.get_weights()[0], published.get_weights()[0])
    pair = [striped_tiles(1, period, 0, px=299) for period in (4, 16)]
    slides = [write_slide(tmp_path / f"{n}.parquet", tile) for n, tile in enumerate(pair)]
    xception.train(TrainingTiles(slides, np.arange(2), 2, seed=0), tmp_path / "partial.npz")
    xception.network.save(tmp_path / "done.keras")
    reloaded = keras.saving.load_model(tmp_path / "done.keras")
    assert not np.array_equal(reloaded.get_weights()[0], published.get_weights()[0])
    np.testing.assert_allclose(
        reloaded.predict_on_batch(pair[0]), xception.network.predict_on_batch(pair[0]), atol=1e-6
    )


def test_on_jax():
    line = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "not on_jax and not xception",
    ]
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    result = subprocess.run(
        line, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-3000:]
