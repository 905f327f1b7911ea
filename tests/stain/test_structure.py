import cv2
import numpy as np
import pytest

from sitesig.stain import WSICS, Macenko, Reinhard, changed_share
from sitesig.stain.names import MOST_CHANGED
from tests.stain.tissue import awkward_tiles, flat


def with_discs(tile, colour):
    """Nucleus-sized discs over about a tenth of the tile."""
    marked = tile.copy()
    for x, y in np.random.default_rng(0).integers(0, len(tile), (len(tile) ** 2 // 2500, 2)).tolist():
        cv2.circle(marked, (x, y), 9, colour, cv2.FILLED)
    return marked


HARMLESS = {
    "wsics": WSICS().transform,
    "macenko": Macenko().transform,
    "reinhard": Reinhard().transform,
    "softer": lambda tile: cv2.GaussianBlur(tile, (0, 0), 1),
    "sharper": lambda tile: cv2.addWeighted(tile, 1.8, cv2.GaussianBlur(tile, (0, 0), 1), -0.8, 0),
}
HARMFUL = {
    "invented nuclei": lambda tile: with_discs(tile, (70, 30, 110)),
    "erased patches": lambda tile: with_discs(tile, np.median(tile, axis=(0, 1)).tolist()),
    "inverted": lambda tile: 255 - tile,
    "moved": lambda tile: np.roll(tile, 6, axis=0),
    "flat": lambda tile: np.full_like(tile, 180),
}


@pytest.mark.parametrize("name", [*HARMLESS, *HARMFUL])
def test_real_tissue_fails_only_when_its_structure_is_changed(real_tiles, name):
    tiles = np.stack([tile[:200, :200] for tile in real_tiles[::3]])
    changed = changed_share(tiles, np.stack([(HARMLESS | HARMFUL)[name](tile) for tile in tiles]))
    assert (changed > MOST_CHANGED) == (name in HARMFUL)


def test_glass_has_no_structure_to_lose():
    assert changed_share(awkward_tiles()["glass"], flat(240)) == 0
