"""Run by test_networks.py in a process of its own, since Keras chooses its backend once."""

import numpy as np

from sitesig.detection.cyclegan.training import train_cyclegan
from sitesig.detection.networks.building import build_network
from sitesig.detection.settings import Architecture, CycleGanSettings, TrainingSettings
from sitesig.detection.training import Patches, Trainer

labels = np.arange(8) % 2
data = Patches(labels, lambda index: np.full((16, 16, 3), 40 + 150 * labels[index], np.uint8))
training = TrainingSettings(learning_rate=0.01, batch=4, steps=20, epochs=1)
trainer = Trainer(
    build_network("unet", 2, Architecture(width=1 / 16, levels=2, dropout=0.2), seed=0), training
)
first, second = [trainer.train(data, data, [1], seed=0).tuning for _ in range(2)]
assert first == second
assert first.dice > 0.9, first

tiles = np.random.default_rng(0).integers(0, 255, (4, 16, 16, 3), np.uint8)
settings = CycleGanSettings(px=16, filters=2, halvings=1, discriminator_filters=2, epochs=1, steps=5, batch=2)
# Between equal domains a generator starts at no change, so any change was learnt.
assert np.abs(train_cyclegan(tiles, tiles, settings, seed=0)(tiles)).max() > 0.1
