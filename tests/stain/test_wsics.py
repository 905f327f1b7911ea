import cv2
import numpy as np
import pandas as pd
from skimage.color import deltaE_ciede2000, rgb2lab

from sitesig.stain import WSICS, fit_condition, load_condition
from sitesig.stain.hsd import channel_densities, from_hsd, to_hsd
from tests.stain.tissue import difference, stained

OTHER_DYES = (np.array([0.8, 0.6, 0.2]), np.array([0.2, 0.9, 0.35]))


def test_hsd_inverts_and_keeps_a_dyes_chroma_at_any_strength():
    colours = np.random.default_rng(0).integers(1, 255, (500, 3))
    assert np.allclose(from_hsd(to_hsd(channel_densities(colours))), colours)
    weak, strong = to_hsd(np.array([[0.3, 0.6, 0.3], [0.9, 1.8, 0.9]]))
    assert np.allclose(weak, [-0.25, 0.75 / 3**0.5, 0.4])
    assert np.allclose(strong, [*weak[:2], 1.2])


def test_the_target_itself_is_left_alone():
    assert difference(WSICS().fit(stained()).transform(stained()), stained()) < 1


def test_planted_dyes_and_strengths_are_undone():
    truth, restained = stained(1), stained(1, haematoxylin=0.6, eosin=1.3, stains=OTHER_DYES)
    restored = WSICS().fit(stained(2)).transform(restained)
    assert difference(restored, truth) < difference(restained, truth) / 2.5


def test_real_aperio_cases_take_the_hamamatsu_colours_of_other_cases(real_data):
    folder = real_data / "images" / "scanner_pairs"
    files = pd.read_csv(folder / "index.csv").groupby(["case", "scanner"])["file"].agg(list).unstack()
    tiles = files.map(
        lambda names: np.stack([cv2.imread(str(folder / n), cv2.IMREAD_COLOR_RGB) for n in names])
    )
    distances = []
    for case, (aperio, hamamatsu) in tiles.iterrows():
        template = fit_condition("wsics", np.concatenate(list(tiles["hamamatsu"].drop(case)))[::3])
        out = load_condition("wsics", template).for_slide(aperio).apply(aperio, seed=0).tiles
        distances += [*deltaE_ciede2000(*(rgb2lab(one.mean(axis=(1, 2)) / 255) for one in (out, hamamatsu)))]
    assert np.mean(distances) <= 4.6
