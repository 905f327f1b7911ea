import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.verdicts import real_cohort
from sitesig.bias.cross_validation import predict_sites
from sitesig.bias.site_prediction import assess_site_prediction

SITES = np.repeat(np.arange(12), [5, 5, 6, 6, 7, 8, 9, 10, 11, 13, 14, 18]).astype(str)


def test_auroc_is_macro_one_versus_rest_per_fold():
    classes, folds = sorted(set(SITES)), np.arange(len(SITES)) % 3
    at_site = SITES[:, None] == classes
    scores = at_site + np.random.default_rng(0).normal(size=at_site.shape)
    found = assess_site_prediction(SITES, folds, scores, classes)
    assert found.auroc == pytest.approx(
        np.mean([roc_auc_score(at_site[folds == f], scores[folds == f]) for f in range(3)])
    )
    assert 0.5 < found.ci_low < found.auroc < found.ci_high < 1
    assert found.p_value < 0.001


def test_with_sites_shuffled_the_interval_covers_chance_and_is_no_wider_than_needed():
    rng = np.random.default_rng(0)
    units = pd.DataFrame({"patient": np.arange(len(SITES)).astype(str), "site": SITES})
    found = [predict_sites(rng.normal(size=(len(SITES), 40)), units, min_site_patients=5) for _ in range(200)]
    assert 0.91 <= np.mean([one.ci_low < 0.5 < one.ci_high for one in found]) < 0.995


def test_without_two_large_sites_nothing_is_claimed():
    units = pd.DataFrame({"patient": np.arange(len(SITES)).astype(str), "site": SITES})
    assert np.isnan(predict_sites(np.ones((len(SITES), 2)), units, min_site_patients=15).auroc)


@pytest.mark.parametrize(
    ("table", "logistic_auroc"),
    [
        ("luad.hifs.csv", 0.848),
        ("lusc.hifs.csv", 0.818),
        ("esca_features_slide.csv", 0.993),
        ("paad_features_slide.csv", 0.998),
    ],
)
def test_real_features_name_their_site_as_well_as_logistic_regression_does(real_data, table, logistic_auroc):
    units, features = real_cohort(real_data / "clinical", table, lambda patient: "any")
    assert predict_sites(features, units).auroc > logistic_auroc - 0.04
