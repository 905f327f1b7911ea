import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import spams
import staintools

from sitesig.errors import InputError
from sitesig.stain import Macenko, Reinhard, Vahadane
from sitesig.stain.unmixing import percentile
from tests.stain.tissue import EOSIN, HAEMATOXYLIN, awkward_tiles, difference, flat, stained

PEERS = {
    Macenko: lambda: staintools.StainNormalizer("macenko"),
    Reinhard: staintools.ReinhardColorNormalizer,
    Vahadane: lambda: staintools.StainNormalizer("vahadane"),
}
every_method = pytest.mark.parametrize("method", PEERS)


def differences_from_staintools(method, target, tiles):
    ours, peer = method().fit(target), PEERS[method]()
    peer.fit(target.copy())
    return [difference(ours.transform(tile), peer.transform(tile.copy())) for tile in tiles]


@pytest.mark.parametrize("method", [Macenko, Reinhard])
def test_every_real_tile_is_within_one_level_of_staintools(method, real_tiles):
    assert max(differences_from_staintools(method, real_tiles[3], real_tiles)) < 1


def test_vahadane_is_within_one_level_of_staintools_after_as_many_steps(real_tiles, monkeypatch):
    # Left alone, StainTools stops by the clock, and its own answer varies with the machine's load.
    monkeypatch.setattr(spams, "trainDL", partial(spams.trainDL, iter=200, numThreads=1))
    assert max(differences_from_staintools(Vahadane, real_tiles[3], real_tiles[::8])) < 1


@pytest.mark.parametrize("method", [Macenko, Reinhard])
@pytest.mark.parametrize("shape", [(17, 23), (30, 32), (31, 31), (1, 2000), (256, 256)])
def test_any_size_agrees_with_staintools(method, shape):
    tile = stained(2, shape=shape, haematoxylin=0.7)
    assert differences_from_staintools(method, stained(1), [tile])[0] < 1.5


def test_reinhard_agrees_with_staintools_over_the_whole_colour_cube():
    colours = np.random.default_rng(0).integers(0, 256, (3, 120, 120, 3), np.uint8)
    colours[1:] //= np.arange(120, dtype=np.uint8)[:, None, None] // 10 + 1  # down into the darks
    assert max(differences_from_staintools(Reinhard, colours[2], colours[:2])) < 1


def test_macenko_finds_the_planted_stains():
    found = Macenko().fit(stained(shape=(300, 300))).parameters
    for name, planted in (("haematoxylin", HAEMATOXYLIN), ("eosin", EOSIN)):
        assert found[name] @ planted / np.linalg.norm(planted) > np.cos(np.radians(3))


@every_method
def test_one_scene_stained_two_ways_comes_out_alike(method):
    first = stained()
    other_stains = np.array([0.55, 0.76, 0.35]), np.array([0.15, 0.93, 0.33])
    second = stained(haematoxylin=0.7, eosin=0.7, stains=other_stains)
    normalized = method().fit(stained(5)).transform(np.stack([first, second]))
    assert difference(*normalized) < difference(first, second) / 2


@pytest.mark.parametrize("seed", range(5))
def test_histogram_percentiles_equal_numpys(seed):
    rng = np.random.default_rng(seed)
    values = rng.gamma(2, 200, rng.integers(1, 3000))
    counts = np.bincount(values.astype(int)).astype(np.int32)
    for share in (0.0, 0.01, 0.5, 0.99, 1.0):
        assert percentile(counts, len(values), share) == pytest.approx(np.quantile(values, share), abs=1)


@every_method
def test_a_tile_does_not_depend_on_its_batch_or_the_threads(method):
    tiles = np.stack([stained(0), flat(255), stained(1, eosin=0.5), stained(2)])
    normalizer = method().fit(stained(5))
    alone = np.stack([normalizer.transform(tile) for tile in tiles])
    assert np.array_equal(normalizer.transform(tiles, threads=1), alone)
    assert np.array_equal(normalizer.transform(tiles[::-1], threads=3)[::-1], alone)


@every_method
def test_inputs_are_not_changed(method):
    tile = stained()
    tile[:2] = 0  # StainTools overwrites zeros
    before = tile.copy()
    method().fit(tile).transform(tile)
    assert np.array_equal(tile, before)


@every_method
@pytest.mark.parametrize("name", awkward_tiles())
def test_a_tile_without_an_estimate_is_unchanged_and_counted(method, name):
    tiles = np.stack([stained(1), awkward_tiles()[name], stained(2)])
    result = method().normalize(tiles)
    assert result.fallbacks == 1
    assert np.array_equal(result.tiles[1], tiles[1])
    assert difference(result.tiles[2], tiles[2]) > 2


@every_method
@pytest.mark.parametrize("name", ["white", "black", "grey", "flat pink", "eosin only", "one tissue pixel"])
def test_a_target_without_both_stains_is_refused(method, name):
    with pytest.raises(InputError, match="stain target"):
        method().fit(awkward_tiles()[name])


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (np.zeros((2, 8, 8, 3), np.float32), "float32"),
        (np.zeros((8, 8, 3), np.uint16), "uint16"),
        (np.zeros((2, 3, 8, 8), np.uint8), "channel-first"),
        (np.zeros((3, 8, 8), np.uint8), "channel-first"),
        (np.zeros((2, 8, 8, 4), np.uint8), "RGBA"),
        (np.zeros((8, 8), np.uint8), r"not \(8, 8\)"),
        (np.zeros((0, 8, 3), np.uint8), "no pixels"),
        ([flat(0), flat(0)[1:]], "differ in size"),
    ],
)
def test_other_arrays_are_refused_by_name(given, named):
    for call in (Macenko().fit, Macenko().transform, Reinhard().transform):
        with pytest.raises(InputError, match=named):
            call(given)


def test_vahadane_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "staintools", None)
    with pytest.raises(InputError, match=r"pip install 'sitesig\[vahadane\]'"):
        Vahadane().fit(stained())


def test_the_names_import_nothing_slow():
    code = "import sys, sitesig.stain.names; print({'numba', 'cv2', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
