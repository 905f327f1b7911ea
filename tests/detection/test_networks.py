import os
import subprocess
import sys
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.metrics import f1_score, jaccard_score

from sitesig.detection.augmentation import augment
from sitesig.detection.cyclegan.training import train_cyclegan
from sitesig.detection.networks.building import HEAD, build_network
from sitesig.detection.settings import Architecture, CycleGanSettings, TrainingSettings
from sitesig.detection.training import Patches, Trainer, balanced_batches, score_patches
from sitesig.models.networks import keras_network
from sitesig.models.runtime import import_keras
from sitesig.models.sources import fetch
from sitesig.study.file import load_study
from sitesig.study.presets import write_preset

TINY = Architecture(width=1 / 16, levels=2, dropout=0.2)


def patches(labels, *, px=16, swapped=False):
    labels = np.array(labels)
    noise = np.random.default_rng(0).integers(0, 40, (len(labels), px, px, 3))
    images = (noise + 150 * (labels[:, None, None, None] != swapped)).astype(np.uint8)
    return Patches(labels, images.__getitem__)


@pytest.mark.parametrize(("name", "side"), [("unet", 512), ("densenet_fcn", 256), ("efficientnet_b0", 1)])
def test_each_network_builds_at_the_papers_size_and_takes_a_step(tmp_path, name, side):
    paper = load_study(write_preset(tmp_path, "swiderska-chadaj-2020")).settings.detection
    weights = fetch(paper.architecture.classifier_weights) if name == "efficientnet_b0" else None
    network = build_network(name, 5, paper.architecture, seed=0, weights=weights)
    if name == "densenet_fcn":  # five blocks down and four up, each of four layers that add 16 filters
        assert sum(getattr(layer, "filters", 0) == 16 for layer in network.layers) == 36
    else:  # the paper's files of 237 and 48 MB hold these many weights, with their optimisers' state
        assert network.count_params() == pytest.approx(31.0e6 if name == "unet" else 4.05e6, rel=0.01)
    assert network.compute_output_shape((3, paper.patches.px, paper.patches.px, 3))[1] == (side)
    before, data = network.get_layer(HEAD).get_weights()[0], patches([0, 1, 1], px=32)
    one_step = paper.training.model_copy(update={"steps": 1, "epochs": 1})
    Trainer(network, one_step).train(data, data, [1], seed=0)
    assert 0 < np.abs(network.get_layer(HEAD).get_weights()[0] - before).max() < 0.1


def test_efficientnet_gives_keras_hubs_features_from_the_same_weights(real_data):
    folder, path = fetch("hf://timm/efficientnet_b0.ra_in1k"), real_data / "images/prostate/Benign/im1.jpg"
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)[None, :96, :96]
    network = build_network("efficientnet_b0", 2, Architecture(), seed=0, weights=folder)
    ours = import_keras().Model(network.input, network.get_layer(HEAD).input)(image)
    assert np.corrcoef(np.ravel(ours), np.ravel(keras_network(folder, None)(image)))[0, 1] > 0.9999


def test_training_stops_early_keeps_its_best_epoch_and_forgets_earlier_folds():
    network, right = build_network("unet", 2, TINY, seed=0), patches([0, 1] * 6)
    trainer = Trainer(network, TrainingSettings(learning_rate=0.01, batch=4, steps=8, epochs=6, patience=2))
    assert trainer.train(right, right, [1], seed=0).tuning.dice > 0.95
    learnt = network.get_weights()

    wrong = patches([0, 1] * 6, swapped=True)
    stopped = trainer.train(wrong, right, [1], seed=0)
    assert (stopped.best_epoch, stopped.epochs) == (1, 3)
    assert score_patches(network, right, np.arange(12), [1], 4).loss == pytest.approx(stopped.tuning.loss)

    trainer.train(right, right, [1], seed=0)
    assert all(map(np.array_equal, learnt, network.get_weights()))


def test_dice_and_jaccard_are_scikit_learns():
    likelihoods = np.random.default_rng(0).dirichlet([1, 1, 1], (7, 4, 4))
    labels = np.array([0, 1, 2, 2, 1, 2, 0])

    class Network:
        def predict_on_batch(self, numbers):
            return np.log(likelihoods[numbers])

    found = score_patches(Network(), Patches(labels, np.array), np.arange(7), [2], batch=3)
    truth, called = np.repeat(labels, 16), likelihoods.argmax(axis=-1).ravel()
    expected = (
        f1_score(truth == 2, called == 2),
        jaccard_score(truth == 2, called == 2),
        np.mean(truth == called),
    )
    assert (found.dice, found.jaccard, found.accuracy) == pytest.approx(expected)


def test_a_rare_class_is_drawn_as_often_and_varied_more():
    grey = Patches(np.array([0] * 99 + [1]), lambda _: np.full((8, 8, 3), 150, np.uint8))
    images, targets = map(
        np.concatenate, zip(*islice(balanced_batches(grey, 2, 3, np.random.default_rng(0)), 400), strict=True)
    )
    brightness, rare = images.mean(axis=(1, 2, 3)), targets[:, 0, 0, 1] == 1
    assert rare.mean() == 0.5
    assert brightness[rare].std() / brightness[~rare].std() == pytest.approx(1.5, abs=0.12)


def test_augmentation_takes_all_eight_turns():
    marked, rng = np.zeros((9, 9, 3), np.uint8), np.random.default_rng(0)
    marked[1, 3] = 255
    assert len({augment(marked, 1, rng).sum(axis=2).argmax() for _ in range(80)}) == 8


def test_the_cyclegan_learns_sharpness():
    # The domains share their colours' mean and covariance, so only the adversaries can bring them together.
    sharp = np.random.default_rng(0).normal(size=(8, 24, 24, 1)).repeat(3, axis=3)
    soft = gaussian_filter(sharp, (0, 0.8, 0.8, 0))
    soft, sharp = ((128 + 20 * tiles / tiles.std()).astype(np.uint8) for tiles in (soft, sharp))
    settings = CycleGanSettings(px=16, filters=2, halvings=1, epochs=2, steps=150, learning_rate=0.003)
    sharpened = soft + np.asarray(train_cyclegan(soft[:4], sharp[4:], settings, seed=0)(soft))
    before, after, wanted = (np.diff(tiles.astype(float), axis=1).std() for tiles in (soft, sharpened, sharp))
    assert abs(after - wanted) < (wanted - before) / 2, (before, after, wanted)


def test_a_cyclegan_repeats_from_its_seed_with_its_operations_in_one_order():
    # Side by side they differ too rarely to wait for, so the executor of each step is checked too.
    from tensorflow.python.eager.context import context

    from sitesig.detection.cyclegan.objective import CycleGan

    executors, step = set(), CycleGan.train_on_batch

    def watched_step(*arguments):
        executors.add(context().function_call_options.executor_type)
        return step(*arguments)

    tiles = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8)
    settings = CycleGanSettings(px=16, filters=2, halvings=1, epochs=1, steps=3)
    with patch.object(CycleGan, "train_on_batch", watched_step):
        first, second = (train_cyclegan(tiles, tiles, settings, seed=0).get_weights() for _ in range(2))
    assert all(map(np.array_equal, first, second))
    assert executors == {"SINGLE_THREADED_EXECUTOR"}


def test_on_jax_a_network_and_the_cyclegan_train():
    command, variables = (
        [sys.executable, Path(__file__).with_name("on_another_backend.py")],
        os.environ | {"KERAS_BACKEND": "jax", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"},
    )
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-2000:]
