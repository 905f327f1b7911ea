"""The pretrained patch classifier on real prostate patches: `python -m benchmarks.detection_prostate`."""

import argparse
import os
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

from sitesig.detection.networks.building import build_network
from sitesig.detection.settings import NOISY_STUDENT, Architecture, TrainingSettings
from sitesig.detection.training import Patches, Trainer
from sitesig.models.sources import fetch

_PX = 224
_TRAINING = TrainingSettings(steps=8, epochs=8, patience=3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    folder = Path(os.environ["SITESIG_TEST_DATA"]) / "images" / "prostate"
    index = pd.read_csv(folder / "index.csv")
    whole = (cv2.imread(str(folder / file), cv2.IMREAD_COLOR_RGB) for file in index["file"])
    images = np.stack([cv2.resize(image, (_PX, _PX), interpolation=cv2.INTER_AREA) for image in whole])
    cancer = (index["label"] == "cancer").to_numpy(int)

    network = build_network("efficientnet_b0", 2, Architecture(), seed=seed, weights=fetch(NOISY_STUDENT))
    trainer, aurocs = Trainer(network, _TRAINING), []
    for fitted, held_out in StratifiedKFold(3, shuffle=True, random_state=seed).split(images, cancer):
        sets = train_test_split(fitted, test_size=1 / 6, stratify=cancer[fitted], random_state=seed)
        trained = trainer.train(
            *(Patches(cancer[rows], images[rows].__getitem__) for rows in sets), [1], seed=seed
        )
        scores = network.predict(images[held_out], batch_size=_TRAINING.batch, verbose=0)[:, 0, 0] @ [-1, 1]
        aurocs.append(roc_auc_score(cancer[held_out], scores))
        print(f"AUROC {aurocs[-1]:.3f}, from epoch {trained.best_epoch} of {trained.epochs}", flush=True)
    print(f"Mean over folds: {np.mean(aurocs):.3f}")


if __name__ == "__main__":
    main()
