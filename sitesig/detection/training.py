"""Training a network on patches of one class each, until its loss on the tuning set stops falling."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
from scipy.special import softmax

from sitesig.detection.augmentation import augment, class_strengths
from sitesig.detection.maps import tumour_of
from sitesig.detection.settings import TrainingSettings
from sitesig.errors import RunError
from sitesig.models.runtime import import_keras

_SGD_MOMENTUM = 0.9
_STEPS_WORTH_COMPILING = 5
_PRETRAINED_SLOWDOWN = 0.1  # Adam's usual rate would wipe out what a pretrained network knows


@dataclass(frozen=True)
class Patches:
    labels: np.ndarray  # each patch's class, from 0
    read: Callable[[int], np.ndarray]


@dataclass(frozen=True)
class Tuning:
    """Scores on the tuning patches. Dice and Jaccard are of cancer against all else, by pixel."""

    loss: float
    accuracy: float
    dice: float
    jaccard: float


@dataclass(frozen=True)
class Trained:
    epochs: int
    best_epoch: int
    tuning: Tuning


class Trainer:
    """Trains one network from the same start again and again, since compiling can cost more than a fold."""

    def __init__(self, network: Any, settings: TrainingSettings) -> None:
        self._network, self._settings = network, settings
        self._model = _compiled(network, settings)
        self._model.optimizer.build(self._model.trainable_variables)
        state = [*self._model.variables, *self._model.optimizer.variables]
        self._start = [(variable, variable.numpy()) for variable in state]

    def train(self, training: Patches, tuning: Patches, cancer: Sequence[int], *, seed: int) -> Trained:
        """Leaves the network with the weights of its best epoch. Nothing is kept of an earlier training."""
        network, settings, rng = self._network, self._settings, np.random.default_rng(seed)
        for variable, value in self._start:
            variable.assign(value)
        watched = np.sort(rng.permutation(len(tuning.labels))[: settings.tuning_patches])
        batches = balanced_batches(training, network.output.shape[-1], settings.batch, rng)
        best, weights = None, None
        for epoch in range(1, settings.epochs + 1):
            for batch in islice(batches, settings.steps):
                self._model.train_on_batch(*batch)
            scores = score_patches(network, tuning, watched, cancer, settings.batch)
            if not np.isfinite(scores.loss):
                break
            if best is None or scores.loss < best.tuning.loss:
                best, weights = Trained(epoch, epoch, scores), network.get_weights()
            elif epoch - best.best_epoch >= settings.patience:
                break
        if best is None:
            raise RunError(f"The training of {network.name} diverged. Lower `training.learning_rate`.")
        network.set_weights(weights)
        return Trained(epoch, best.best_epoch, best.tuning)


def balanced_batches(
    patches: Patches, classes: int, size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Classes take turns, so a rare class's patches come back most often, each time varied anew."""
    counts = np.bincount(patches.labels)
    members = cycle([np.flatnonzero(patches.labels == label) for label in np.flatnonzero(counts)])
    strengths, one_hot = class_strengths(counts)[patches.labels], np.eye(classes, dtype=np.float32)
    while True:
        drawn = [int(rng.choice(indices)) for indices in islice(members, size)]
        varied = [augment(patches.read(index), float(strengths[index]), rng) for index in drawn]
        yield np.stack(varied), one_hot[patches.labels[drawn], None, None]


def _compiled(network: Any, settings: TrainingSettings) -> Any:
    """The same layers in a model of their own, so that the network is saved without the loss."""
    keras = import_keras()
    if settings.optimizer == "sgd":
        optimizer = keras.optimizers.SGD(settings.learning_rate, momentum=_SGD_MOMENTUM)
    else:
        pretrained = not all(layer.trainable for layer in network.layers)
        optimizer = keras.optimizers.Adam(
            settings.learning_rate * (_PRETRAINED_SLOWDOWN if pretrained else 1)
        )

    def cross_entropy(target: Any, logits: Any) -> Any:
        # The patch's one class is broadcast over its pixels.
        return -keras.ops.sum(target * keras.ops.log_softmax(logits), axis=-1)

    trainer = keras.Model(network.input, network.output)
    trainer.compile(
        optimizer, cross_entropy, run_eagerly=settings.epochs * settings.steps < _STEPS_WORTH_COMPILING
    )
    return trainer


def score_patches(
    network: Any, patches: Patches, chosen: np.ndarray, cancer: Sequence[int], batch: int
) -> Tuning:
    rows = []
    for start in range(0, len(chosen), batch):
        part = chosen[start : start + batch]
        # A batch of another size would be compiled anew.
        logits = network.predict_on_batch(np.stack([patches.read(at) for at in np.resize(part, batch)]))
        for pixels, label in zip(softmax(logits, axis=-1), patches.labels[part], strict=False):
            loss = -np.log(np.maximum(pixels[..., label], 1e-7)).mean()
            right = (pixels.argmax(axis=-1) == label).mean()
            rows.append((loss, right, tumour_of(pixels, cancer)[1].mean(), label in cancer))
    loss, right, called, true = np.array(rows, float).T
    both, total = called @ true, called.sum() + true.sum()
    overlaps = (2 * both / total, both / (total - both)) if total else (np.nan, np.nan)
    return Tuning(*map(float, (loss.mean(), right.mean(), *overlaps)))
