"""UMAP of activations, and the mosaic of tiles that lies on it (Howard et al. 2021, Fig. 5b)."""

import warnings
from collections.abc import Callable

import cv2
import numpy as np

FEWEST_TILES = 10
_NEIGHBOURS, _WIDEST_GAP = 15, 0.7
_MOST_CELLS, _SIDE = 22, 880


def project(activations: np.ndarray, seed: int) -> np.ndarray:
    """(N, 2) places from 0 to 1."""
    with warnings.catch_warnings(action="ignore"):
        from sklearn.metrics.pairwise import cosine_distances
        from umap import UMAP

        # Given the distances, UMAP has fewer kernels to compile.
        distances = cosine_distances(activations - activations.mean(axis=0))
        model = UMAP(
            min(_NEIGHBOURS, len(distances) - 1), metric="precomputed", min_dist=0.5, random_state=seed
        )
        places = model.fit_transform(distances).astype(float)
    return np.stack([_close_gaps(values) for values in places.T], axis=1)


def _close_gaps(values: np.ndarray) -> np.ndarray:
    """The space between UMAP's islands means nothing, and would leave little of the picture for them."""
    order, places = values.argsort(), np.zeros(len(values))
    places[order[1:]] = np.minimum(np.diff(values[order]), _WIDEST_GAP).cumsum()
    return places / max(places.max(), 1e-9)


def draw_mosaic(places: np.ndarray, tile_of: Callable[[int], np.ndarray]) -> np.ndarray:
    """Each cell of a grid shows the tile that lies nearest its centre, among those inside it."""
    cells = min(_MOST_CELLS, int(len(places) ** 0.5))
    side, cell = _SIDE // cells, np.minimum(places * cells, cells - 1).astype(int)
    nearest_first = np.argsort(np.hypot(*(places * cells - cell - 0.5).T), kind="stable")
    picture = np.full((cells * side, cells * side, 3), 255, np.uint8)
    for index in nearest_first[np.unique(cell[nearest_first], axis=0, return_index=True)[1]]:
        left, top = cell[index] * side
        tile = cv2.resize(tile_of(index), (side, side), interpolation=cv2.INTER_AREA)
        picture[top : top + side, left : left + side] = tile
    return picture
