"""Run by test_networks.py in a process of its own, since Keras chooses its backend once."""

import numpy as np
from scipy.ndimage import gaussian_filter

from sitesig.detection.cyclegan.training import train_cyclegan
from sitesig.detection.networks.building import build_network
from sitesig.detection.settings import Architecture, CycleGanSettings, TrainingSettings
from sitesig.detection.training import Patches, Trainer

labels = np.arange(8) % 2
data = Patches(labels, lambda index: np.full((16, 16, 3), 40 + 150 * labels[index], np.uint8))
training = TrainingSettings(learning_rate=0.01, batch=4, steps=15, epochs=2)
trainer = Trainer(
    build_network("unet", 2, Architecture(width=1 / 16, levels=2, dropout=0.2), seed=0), training
)
first, second = [trainer.train(data, data, [1], seed=0).tuning for _ in range(2)]
assert first == second
assert first.dice > 0.9, first

# The domains share their colours' mean and covariance, so only the adversarial loss can bring them together.
sharp = np.random.default_rng(0).normal(size=(8, 24, 24, 1)).repeat(3, axis=3)
soft = gaussian_filter(sharp, (0, 0.8, 0.8, 0))
soft, sharp = ((128 + 20 * tiles / tiles.std()).astype(np.uint8) for tiles in (soft, sharp))
settings = CycleGanSettings(px=16, filters=2, halvings=1, epochs=2, steps=150, learning_rate=0.003)
sharpened = soft + np.asarray(train_cyclegan(soft[:4], sharp[4:], settings, seed=0)(soft))
before, after, wanted = (np.diff(tiles.astype(float), axis=1).std() for tiles in (soft, sharpened, sharp))
assert abs(after - wanted) < (wanted - before) / 2, (before, after, wanted)
