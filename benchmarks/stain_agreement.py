"""Grey levels between our normalisers and StainTools', on every real tile in SITESIG_TEST_DATA."""

import os
from pathlib import Path

import cv2
import numpy as np
from staintools import ReinhardColorNormalizer, StainNormalizer

from sitesig.stain import Macenko, Reinhard

_FOLDERS = ("nucls_brca", "prostate", "scanner_pairs", "camelyon17")


def main() -> None:
    images = Path(os.environ["SITESIG_TEST_DATA"]) / "images"
    files = [file for folder in _FOLDERS for file in sorted((images / folder).rglob("*.*g"))]
    tiles = [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)[:299, :299].copy() for file in files]
    print(f"{len(tiles)} tiles\n\n| Method | Mean over tiles | Worst tile | Fallbacks |\n|---|--:|--:|--:|")
    for ours, peer in ((Macenko(), StainNormalizer("macenko")), (Reinhard(), ReinhardColorNormalizer())):
        ours.fit(tiles[0])
        peer.fit(tiles[0].copy())
        results = [ours.normalize(tile) for tile in tiles]
        gaps = [
            np.abs(result.tiles.astype(int) - peer.transform(tile.copy())).mean()
            for tile, result in zip(tiles, results, strict=True)
        ]
        fallbacks = sum(result.fallbacks for result in results)
        print(f"| {type(ours).__name__} | {np.mean(gaps):.2f} | {max(gaps):.2f} | {fallbacks} |")


if __name__ == "__main__":
    main()
