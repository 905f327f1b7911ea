from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from sitesig.detection.agreement import embedding_agreement, score_agreement
from sitesig.detection.features import map_features
from sitesig.detection.maps import STEPS, LikelihoodMap
from sitesig.detection.mrmr import rank_features
from sitesig.detection.roc import (
    auroc,
    choose_thresholds,
    compare_aurocs,
    confusion,
    estimate_auroc,
    shown_fall,
)
from sitesig.detection.splits import choose_slides, split_development
from sitesig.errors import InputError


def scored(seed, count=60, separation=1.0):
    rng = np.random.default_rng(seed)
    cancer = np.arange(count) % 3 == 0
    score = (separation * cancer + rng.normal(size=count)).round(1)
    return pd.DataFrame({"patient": np.arange(count), "cancer": cancer, "score": score, "fold": np.nan})


@pytest.mark.parametrize("seed", range(20))
def test_the_three_points_are_those_of_scikit_learns_curve(seed):
    slides = scored(seed, count=30, separation=seed / 4 - 1)
    score, cancer = slides["score"].to_numpy(), slides["cancer"].to_numpy()
    false, true, _ = roc_curve(cancer, score, drop_intermediate=False)
    points = {name: confusion(score >= cut, cancer) for name, cut in choose_thresholds(score, cancer).items()}
    assert (points["P1"]["sensitivity"], points["P2"]["specificity"]) == (1, 1)
    assert points["P1"]["specificity"] == pytest.approx(1 - false[true == 1].min())
    assert points["P2"]["sensitivity"] == pytest.approx(true[false == 0].max())
    assert points["P3"]["accuracy"] == pytest.approx((true / 3 + (1 - false) * 2 / 3).max())
    counts = [
        points["P3"][f"{kind}s"]
        for kind in ("true_negative", "false_positive", "false_negative", "true_positive")
    ]
    assert (
        counts == confusion_matrix(cancer, score >= choose_thresholds(score, cancer)["P3"]).ravel().tolist()
    )


def test_auroc_is_the_mean_over_folds():
    slides = scored(0).assign(fold=np.arange(60) // 20)
    slides["score"] += 5 * slides["fold"]
    expected = np.mean([roc_auc_score(rows["cancer"], rows["score"]) for _, rows in slides.groupby("fold")])
    assert auroc(slides) == pytest.approx(expected)
    assert np.isnan(estimate_auroc(slides[slides["cancer"]], bootstraps=100, seed=0).auroc)


def test_the_interval_is_scipys_bootstrap_and_a_repeated_slide_adds_nothing():
    slides = scored(1)

    def pairs_in_order(cancer, score):
        return np.mean(np.sign(score[cancer > 0, None] - score[cancer == 0]) + 1) / 2

    data = slides["cancer"].to_numpy(), slides["score"].to_numpy()
    expected = stats.bootstrap(
        data, pairs_in_order, paired=True, method="percentile", n_resamples=4000, rng=0
    )
    found = estimate_auroc(slides, bootstraps=2000, seed=0)
    assert (found.ci_low, found.ci_high) == pytest.approx(tuple(expected.confidence_interval), abs=0.015)
    assert estimate_auroc(pd.concat([slides] * 4), bootstraps=2000, seed=0).ci_low == pytest.approx(
        found.ci_low
    )


def test_a_perfect_score_is_not_called_certain():
    assert 0.6 < estimate_auroc(scored(0, separation=20), bootstraps=200, seed=0).ci_low < 0.9


def test_the_paired_test_holds_its_level_and_gains_from_pairing():
    def p_value(seed, gain):
        shared, rng = scored(seed), np.random.default_rng([seed, 1])
        first, second = (
            shared.assign(score=shared["score"] + extra * shared["cancer"] + rng.normal(0, 0.25, 60))
            for extra in (0, gain)
        )
        return compare_aurocs(first, second, bootstraps=300, seed=seed).p_value

    assert np.mean([p_value(seed, 0) < 0.05 for seed in range(200)]) < 0.08
    assert np.mean([p_value(seed, 0.5) < 0.05 for seed in range(30)]) > 0.8
    assert compare_aurocs(scored(0), scored(0), bootstraps=300, seed=0).p_value == 1


@pytest.mark.parametrize("seed", range(5))
def test_mrmr_equals_a_calculation_from_entropies(seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(200) % 2
    features = pd.DataFrame(
        rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) + labels[:, None] * rng.random(5) * 3
    )
    quartile = features.apply(lambda column: pd.qcut(column, 4, labels=False))

    def information(one, other):
        joint = pd.crosstab(one, other).to_numpy()
        return stats.entropy(joint.sum(0)) + stats.entropy(joint.sum(1)) - stats.entropy(joint.ravel())

    def merit(name):
        overlaps = [information(quartile[name], quartile[other]) for other in order]
        return information(quartile[name], labels) - np.mean(overlaps or [0])

    order = []
    while len(order) < 5:
        order.append(max(set(features) - set(order), key=merit))
    assert list(rank_features(features, labels)["feature"]) == order


def test_mrmr_passes_over_a_copy_and_a_constant():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    strong, weak = 3 * labels + rng.normal(size=400), labels + rng.normal(size=400)
    features = pd.DataFrame({"constant": 0.0, "strong": strong, "copy": 2 * strong, "weak": weak})
    assert list(rank_features(features, labels)["feature"]) == ["strong", "weak", "copy", "constant"]


def test_features_of_a_map_worked_by_hand():
    likelihood = np.array([[0.9, 0.7, 0.696, 0.4], [0.1, 0.0, 0.0, 0.0]])
    kind = np.array([[2, 2, 2, 2], [1, 1, 0, 0]], np.uint8)
    features = map_features(LikelihoodMap(np.rint(likelihood * STEPS).astype(np.uint8), kind, 10.0))
    assert [features[name] for name in ("t04", "t05", "t07", "t09", "t10")] == [1, 0.75, 0.5, 0.25, 0]
    assert features["tumour_mm2"] == pytest.approx(4e-4)
    tissue = likelihood[kind > 0]
    assert (features["mean"], features["variance"], features["std"]) == pytest.approx(
        (tissue.mean(), tissue.var(), tissue.std())
    )


def test_a_slide_without_tumour_scores_zero():
    assert (
        map_features(LikelihoodMap(np.full((4, 4), 20, np.uint8), np.ones((4, 4), np.uint8), 4.0))["t07"] == 0
    )


def test_agreement_sees_a_shift_that_correlation_would_not():
    first = np.array([0.0, 0.2, 0.4, 0.6])
    expected = {"concordance": 0.1 / (0.1 + 0.09), "mean_difference": 0.3, "same_call": 0.75}
    assert score_agreement(first, first + 0.3, threshold=0.55) == pytest.approx(expected)
    slides = 50 + np.random.default_rng(0).normal(size=(10, 64))
    assert embedding_agreement(slides, slides) == pytest.approx({"cosine": 1, "matched": 1})
    assert embedding_agreement(slides, slides[::-1])["matched"] == 0
    assert abs(embedding_agreement(slides, slides[::-1])["cosine"]) < 0.3


def biopsies(patients):
    rows = product(range(patients), (0, 1))
    return pd.DataFrame(
        [(f"P{n}", f"P{n}-{core}", n % 2 > core) for n, core in rows], columns=["patient", "slide", "cancer"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_sets_are_split_by_patient_in_the_papers_proportions(seed):
    sets = split_development(biopsies(291), 3, seed).fillna({"fold": 0})
    assert (sets.groupby("fold")["patient"].nunique() == sets.groupby("fold").size()).all()
    slides = 2 * sets.groupby(["fold", "subset"]).size()
    assert slides[1].to_dict() == pytest.approx(
        {"training": 264, "tuning": 60, "post_processing": 96, "test": 162}, abs=7
    )
    assert slides[0].to_dict() == pytest.approx({"training": 402, "tuning": 84, "post_processing": 96}, abs=3)
    tested, kept_apart = (sets.loc[sets["subset"] == name, "patient"] for name in ("test", "post_processing"))
    assert tested.is_unique
    assert len(tested) + kept_apart.nunique() == 291
    assert set(kept_apart.value_counts()) == {4}


def test_too_few_patients_are_refused_with_a_number_that_suffices():
    with pytest.raises(InputError, match=r"3 patients with cancer and 3 without.*12 of each"):
        split_development(biopsies(6), 3, 0)
    assert all(len(split_development(biopsies(24), 3, seed)) == 96 for seed in range(5))


def test_chosen_slides_spread_over_patients_whatever_the_row_order():
    chosen = choose_slides(biopsies(6), 5, 0)
    assert chosen["patient"].nunique() == 5
    assert list(choose_slides(biopsies(6)[::-1], 5, 0)["slide"]) == list(chosen["slide"])


def test_a_fall_within_the_noise_is_not_shown():
    falls = [shown_fall(scored(seed), scored(seed + 50), bootstraps=200, seed=0) for seed in range(40)]
    assert np.isfinite(falls).sum() <= 3
    assert shown_fall(scored(0, separation=20), scored(1, separation=0), bootstraps=200, seed=0) > 0.3
