"""The building blocks, against SciPy, scikit-learn and brute force."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from sitesig.bias import calibration, paper_tests, permutation
from sitesig.bias.auroc import Estimate, midranks, score_interval
from sitesig.bias.fdr import benjamini_hochberg
from sitesig.bias.units import Scheme, Units

RNG = np.random.default_rng(0)
PATIENT = np.repeat(np.arange(48), RNG.integers(1, 4, 48))
SITE, FOLD = PATIENT % 4, PATIENT % 3
IS_CLASS = RNG.integers(3, size=len(PATIENT))[:, None] == np.arange(3)
SCORES = (IS_CLASS + RNG.normal(size=IS_CLASS.shape)).round()  # many ties
UNITS = Units(PATIENT, SITE, IS_CLASS, np.arange(3))


def across_sites(rows):
    return np.mean(
        [roc_auc_score(IS_CLASS[rows & (f == FOLD)], SCORES[rows & (f == FOLD)]) for f in range(3)]
    )


def within_sites(rows):
    together = (SITE[:, None] == SITE) & (FOLD[:, None] == FOLD) & rows & rows[:, None]
    return np.mean(
        [
            (np.sign(score[:, None] - score)[together & positive[:, None] & ~positive].mean() + 1) / 2
            for score, positive in zip(SCORES.T, IS_CLASS.T, strict=True)
        ]
    )


@pytest.mark.parametrize("reference", [across_sites, within_sites])
def test_auroc_and_its_jackknife_equal_recomputing(reference):
    estimate = getattr(Estimate, reference.__name__)(UNITS, Scheme(FOLD, SCORES))
    assert estimate.value == pytest.approx(reference(PATIENT >= 0))
    assert estimate.without_site == pytest.approx([reference(site != SITE) for site in range(4)])
    assert estimate.without_patient[:8] == pytest.approx([reference(one != PATIENT) for one in range(8)])


@pytest.mark.parametrize("values", [SCORES.T, RNG.random((2, 3, 9)), np.ones((2, 1))])
def test_midranks(values):
    np.testing.assert_array_equal(midranks(values) + 1, stats.rankdata(values, axis=-1))


def test_wilson_interval():
    expected = stats.binomtest(7, 30).proportion_ci(method="wilson")
    assert score_interval(7 / 30, 1.96**2 / 30) == pytest.approx(tuple(expected), abs=1e-4)


def test_benjamini_hochberg_skips_nan():
    p = RNG.random(30).round(2) ** 3
    q = benjamini_hochberg([np.nan, *p])
    assert np.isnan(q[0])
    assert q[1:] == pytest.approx(stats.false_discovery_control(p))
    assert benjamini_hochberg([]).size == 0


def test_association_moments_equal_enumeration():
    first, second, stratum = RNG.random((7, 2)), RNG.random((7, 2)), np.array([0, 0, 0, 0, 1, 1, 1])
    orders = itertools.product(itertools.permutations(range(4)), itertools.permutations(range(4, 7)))
    sums = [np.vdot(first, second[[*one, *other]]) for one, other in orders]
    assert permutation.association_moments(first, second, stratum) == pytest.approx(
        (sums[0] - np.mean(sums), np.var(sums))
    )


def test_sequential_p_values_are_uniform_under_the_null():
    rng = np.random.default_rng(0)
    p = np.array([permutation.sequential_p(rng.random(), lambda: rng.random(111)) for _ in range(8000)])
    assert [np.mean(p <= level) for level in (0.01, 0.05, 0.25)] == pytest.approx(
        [0.01, 0.05, 0.25], rel=0.25
    )


def test_label_shuffles_move_whole_patients_within_their_site():
    shuffles = permutation.label_shuffles(UNITS, SITE, np.random.default_rng(0))
    assert (np.sort(shuffles) == np.arange(len(PATIENT))).all()
    assert (SITE[shuffles] == SITE).all()
    donors = PATIENT[shuffles]
    assert (donors == donors[:, UNITS.first_row][:, PATIENT]).all()
    assert (donors != PATIENT).mean() > 0.5


def test_paper_tests_equal_scipy():
    standard, preserved = np.array([0.8, 0.74, 0.77]), np.array([0.6, 0.71, 0.52])
    assert paper_tests.above_chance_p(preserved) == pytest.approx(
        stats.ttest_1samp(preserved, 0.5, alternative="greater").pvalue
    )
    assert paper_tests.drop_p(standard, preserved) == pytest.approx(
        stats.ttest_ind(standard, preserved, alternative="greater").pvalue
    )


def test_precision_and_calibration():
    expected = np.mean([average_precision_score(IS_CLASS[f == FOLD], SCORES[f == FOLD]) for f in range(3)])
    assert calibration.average_precision(SCORES, IS_CLASS, FOLD) == pytest.approx(expected)
    risk = RNG.random((20_000, 1))
    event = RNG.random(risk.shape) < risk
    assert calibration.brier_score(risk, event) == pytest.approx(brier_score_loss(event[:, 0], risk[:, 0]))
    assert calibration.calibration_error(risk, event) < 0.015
    assert calibration.calibration_error(risk / 2, event) == pytest.approx(0.25, abs=0.01)
