"""The four networks' losses as one, so that Keras's own training step serves on every backend."""

from typing import Any

import numpy as np

from sitesig.detection.cyclegan.networks import build_discriminator, build_generator, matching_colours
from sitesig.detection.settings import CycleGanSettings
from sitesig.models.runtime import import_keras

keras = import_keras()
ops = keras.ops

HISTORY = 50  # earlier fakes that a discriminator still sees, which damps oscillation


class CycleGan(keras.Model):  # type: ignore[name-defined]
    """Takes source images, target images and places in the history; gives the loss."""

    def __init__(self, settings: CycleGanSettings, source: np.ndarray, target: np.ndarray) -> None:
        """`source` and `target` are some pixels (N, 3) of each domain."""
        super().__init__()
        self.to_target = build_generator(settings, matching_colours(source, target))
        self.to_source = build_generator(settings, matching_colours(target, source))
        self.discriminators = [build_discriminator(settings), build_discriminator(settings)]
        shape = (HISTORY, settings.px, settings.px, 3)
        self.histories = [
            self.add_weight(shape=shape, initializer="zeros", trainable=False) for _ in range(2)
        ]
        self._cycle_weight, self._recalled = settings.cycle_weight, settings.batch // 2
        self.built = True

    def call(self, inputs: Any) -> Any:
        source, target, places = inputs
        directions = (
            (source, target, self.to_target, self.to_source),
            (target, source, self.to_source, self.to_target),
        )
        loss = 0.0
        for (start, real, there, back), judge, history in zip(
            directions, self.discriminators, self.histories, strict=True
        ):
            fake = start + there(start)
            loss += self._cycle_weight * ops.mean(ops.abs(fake + back(fake) - start))
            # The generator learns through a discriminator that stands still, and the other way round.
            frozen = [
                ops.stop_gradient(ops.convert_to_tensor(weight)) for weight in judge.trainable_variables
            ]
            loss += ops.mean(ops.square(judge.stateless_call(frozen, [], fake)[0] - 1))

            fresh = ops.stop_gradient(fake)
            shown = ops.concatenate(
                [ops.take(history, places, axis=0)[: self._recalled], fresh[self._recalled :]]
            )
            history.assign(ops.scatter_update(history, places[:, None], fresh))
            loss += (ops.mean(ops.square(judge(real) - 1)) + ops.mean(ops.square(judge(shown)))) / 2
        return ops.full_like(ops.cast(places, "float32"), 1) * loss
