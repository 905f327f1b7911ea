"""Normalisers on real scanner pairs, Aperio to Hamamatsu: `python -m benchmarks.detection_scanners`.

The cases are split in two. Each half is normalised by what was fitted, without the pairing, on the other.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from staintools import StainNormalizer

from sitesig import load_encoder
from sitesig.detection.cyclegan.training import train_cyclegan
from sitesig.detection.cyclegan.translator import Translator
from sitesig.detection.settings import CycleGanSettings
from sitesig.models.encoders import OpenVinoEncoder
from sitesig.models.networks import openvino_from_keras
from sitesig.models.runtime import cpu_precision
from sitesig.stain import changed_share, fit_condition, load_condition

_CYCLEGAN = CycleGanSettings(px=32, epochs=5, steps=150, halve_every=1)
# From the source and target tiles that it may learn from, to what normalises one case's tiles.
Fit = Callable[[np.ndarray, np.ndarray, int], Callable[[np.ndarray], np.ndarray]]


def _staintools(source: np.ndarray, target: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    normalizer = StainNormalizer("macenko")
    normalizer.fit(np.concatenate(target))
    return lambda tiles: np.stack([normalizer.transform(tile.copy()) for tile in tiles])


def _wsics(source: np.ndarray, target: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    condition = load_condition("wsics", fit_condition("wsics", target))
    return lambda tiles: condition.for_slide(tiles).apply(tiles, seed=0).tiles


def _cyclegan(source: np.ndarray, target: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    generator = openvino_from_keras(train_cyclegan(source, target, _CYCLEGAN, seed=seed))
    translator = Translator(OpenVinoEncoder(generator, cpu_precision()), _CYCLEGAN.window)
    return lambda tiles: translator.apply(tiles, seed=0).tiles


_METHODS: dict[str, Fit] = {
    "none": lambda *_: np.copy,
    "StainTools' Macenko": _staintools,
    "WSICS": _wsics,
    "CycleGAN": _cyclegan,
}


def _scanner_auroc(normalized: np.ndarray, targets: np.ndarray, cases: np.ndarray) -> float:
    """How well a linear model tells the two sets of embeddings apart, in a case that it has not seen."""
    features, is_target = np.concatenate([normalized, targets]), np.repeat([0, 1], len(cases))
    aurocs = []
    for case in np.unique(cases):
        own = np.tile(cases == case, 2)
        model = make_pipeline(StandardScaler(), LogisticRegression()).fit(features[~own], is_target[~own])
        aurocs.append(roc_auc_score(is_target[own], model.decision_function(features[own])))
    return float(np.mean(aurocs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    folder = Path(os.environ["SITESIG_TEST_DATA"]) / "images" / "scanner_pairs"
    pairs = pd.read_csv(folder / "index.csv").pivot(index=["case", "pair"], columns="scanner", values="file")
    aperio, hamamatsu = (
        np.stack([cv2.imread(str(folder / file), cv2.IMREAD_COLOR_RGB) for file in pairs[scanner]])
        for scanner in ("aperio", "hamamatsu")
    )
    cases = pairs.index.codes[0]
    half = (np.random.default_rng(seed).permutation(cases.max() + 1) % 2)[cases]
    encoder = load_encoder("hf://timm/resnet18.a1_in1k")
    targets = encoder.embed(hamamatsu)

    print(f"{'Normaliser':<21}CIEDE2000  Grey SSIM  Worst case's structure changed  Scanner AUROC")
    for name, fit in _METHODS.items():
        out = np.empty_like(aperio)
        for scored in (0, 1):
            normalize = fit(aperio[half != scored], hamamatsu[half != scored], seed)
            for case in np.unique(cases[half == scored]):
                out[cases == case] = normalize(aperio[cases == case])
        distance = deltaE_ciede2000(*(rgb2lab(tiles.mean(axis=(1, 2)) / 255) for tiles in (out, hamamatsu)))
        greys = ([cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY) for tile in tiles] for tiles in (aperio, out))
        ssim = np.mean(list(map(structural_similarity, *greys)))
        changed = max(changed_share(aperio[cases == case], out[cases == case]) for case in np.unique(cases))
        told = _scanner_auroc(encoder.embed(out), targets, cases)
        print(f"{name:<21}{distance.mean():9.2f}{ssim:11.3f}{changed:32.1%}{told:15.2f}", flush=True)


if __name__ == "__main__":
    main()
