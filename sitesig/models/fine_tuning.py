"""Training a classifier, with a checkpoint from which a killed run goes on."""

import json
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from sitesig.atomic import replacing
from sitesig.errors import InputError
from sitesig.models.classifier import build_classifier
from sitesig.models.runtime import import_keras
from sitesig.models.settings import FineTuneSettings, Precision
from sitesig.models.training_tiles import TrainingTiles

# Batch normalisation lets a network take long steps, which would wreck a pretrained transformer.
_RATE_WITH_BATCH_NORM, _RATE_WITHOUT = 1e-3, 2e-5
_STEPS_PER_POINT = 512
_SECONDS_BETWEEN_CHECKPOINTS = 300

Curve = list[dict[str, float]]  # epoch, step, loss and accuracy, each over the steps since the last point


class FineTuner:
    """One compiled network, which trains any number of models of the same shape in turn."""

    def __init__(
        self,
        load_encoder: Callable[[], Any],
        settings: FineTuneSettings,
        *,
        px: int,
        classes: int,
        precision: Precision,
        seed: int,
    ) -> None:
        keras = import_keras()
        keras.utils.set_random_seed(seed)
        self._epochs = settings.epochs
        # Never compiled itself, so that it is saved without the optimiser.
        self.network = build_classifier(load_encoder(), px, classes, settings.hidden, precision)
        self.network.trainable = True
        self._trainer = keras.Model(self.network.input, self.network.output)
        normalised = any(
            isinstance(one, keras.layers.BatchNormalization) for one in self.network._flatten_layers()
        )
        self._rate = settings.learning_rate or (_RATE_WITH_BATCH_NORM if normalised else _RATE_WITHOUT)
        optimizer = keras.optimizers.Adam(self._rate)
        self._trainer.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
        optimizer.build(self._trainer.trainable_variables)
        self._variables = [*self.network.variables, *optimizer.variables]
        self._initial = self._state()

    def train(
        self, tiles: TrainingTiles, checkpoint: Path, on_steps: Callable[[int, int], None] = lambda *_: None
    ) -> Curve:
        """Train `network` from the start, or from `checkpoint`, which the caller removes afterwards."""
        curve, saved_at, total = self._resume(checkpoint), time.monotonic(), self._epochs * tiles.steps
        while (done := int(curve[-1]["step"]) if curve else 0) < total:
            on_steps(done, total)
            epoch, start = divmod(done, tiles.steps)
            stop = min(start + _STEPS_PER_POINT, tiles.steps)
            with closing(tiles.batches(epoch, start, stop)) as batches:
                curve.append(
                    {"epoch": epoch + 1, "step": done + stop - start, **self.fit(batches, stop - start)}
                )
            if stop == tiles.steps or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                self._save(checkpoint, curve)
                saved_at = time.monotonic()
        on_steps(total, total)
        return curve

    def fit(self, batches: Any, steps: int) -> dict[str, float]:
        history = self._trainer.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0).history
        return {"learning_rate": self._rate, **{name: values[0] for name, values in history.items()}}

    def _save(self, checkpoint: Path, curve: Curve) -> None:
        state = self._state()
        # A ReLU turns NaN into 0, so the loss would not show it.
        if not all(np.isfinite(values).all() for values in state):
            raise InputError("Fine-tuning diverged. Lower `model.finetune.learning_rate`.")
        with replacing(checkpoint) as temporary, temporary.open("wb") as file:
            np.savez(file, *state, curve=json.dumps(curve), allow_pickle=False)

    def _state(self) -> list[np.ndarray]:
        return [np.array(variable.numpy()) for variable in self._variables]

    def _resume(self, checkpoint: Path) -> Curve:
        state, curve = self._initial, []
        # A damaged checkpoint only means starting again.
        with (
            suppress(FileNotFoundError, BadZipFile, ValueError, KeyError, EOFError),
            np.load(checkpoint) as saved,
        ):
            state, curve = (
                [saved[f"arr_{index}"] for index in range(len(state))],
                json.loads(str(saved["curve"])),
            )
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)
        return curve
