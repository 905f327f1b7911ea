import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

from sitesig.bias.corrections import combat, corrected
from sitesig.bias.cross_validation import out_of_fold_scores
from sitesig.bias.error_rates import error_rates
from sitesig.bias.mitigations import biology_kept, rank_mitigations, site_signal_left
from sitesig.bias.robustness import robustness_index
from sitesig.errors import InputError
from sitesig.models.settings import CORRECTIONS
from tests.bias.cohorts import scored_cohort


def crossed_units(sites, classes, rows):
    index = np.arange(rows)
    return pd.DataFrame({"patient": index, "site": index % sites, "label": index // sites % classes}).astype(
        str
    )


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_a_score_owes_nothing_to_its_fold_but_its_own_features(correction):
    units, _, classes, features = scored_cohort()
    fold = units["standard_fold"].to_numpy()
    watched, *others = np.flatnonzero(fold == 1)
    before = out_of_fold_scores(features, units, fold, classes, correction=correction)
    features[others] += 5
    units.loc[fold == 1, "label"] = "0"
    after = out_of_fold_scores(features, units, fold, classes, correction=correction)
    assert after[watched] == pytest.approx(before[watched])


def test_combat_equals_neurocombat():
    sites = np.repeat([0, 1, 2], [4, 5, 6])
    features = np.sin(np.arange(60).reshape(15, 4) ** 2) * (1 + sites[:, None]) + sites[:, None]
    # Rows 0, 6 and 14 of neuroCombat's output.
    expected = [
        [1.1479, 3.1401, 0.1233, 1.9588],
        [0.1624, 1.5346, -0.4957, 1.4626],
        [1.9404, 2.2215, 2.1656, 1.3805],
    ]
    for adjusted in combat(features, sites, features, sites):
        np.testing.assert_allclose(adjusted[[0, 6, 14]], expected, atol=1e-4)


def test_combat_undoes_planted_shifts_and_scales_and_leaves_unseen_sites():
    rng = np.random.default_rng(0)
    sites, shifts, scales = np.arange(3000) % 3, rng.normal(size=(3, 20)), rng.uniform(0.5, 2, (3, 20))
    train, test = rng.normal(size=(2, 3000, 20)) * scales[sites] + shifts[sites]
    test_sites = np.where(np.arange(3000) < 30, 7, sites)
    _, adjusted = combat(train, sites, test, test_sites)
    by_site = pd.DataFrame(adjusted[30:]).groupby(sites[30:])
    assert np.ptp(by_site.mean(), axis=0).mean() < np.ptp(shifts, axis=0).mean() / 10
    assert (by_site.std().max() / by_site.std().min()).mean() < 1.1  # planted: about 2
    np.testing.assert_array_equal(adjusted[:30], test[:30])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.parametrize("sites", [[0, 0, 0, 1, 1, 1, 3], [0] * 7, range(7)])
def test_constant_features_and_lone_patients_stay_finite(correction, sites):
    sites = np.array(sites)
    features = np.column_stack([np.ones(7), sites, np.random.default_rng(0).random((7, 2))])
    fold = corrected(correction, features, sites, features, sites)
    assert all(np.isfinite(values).all() for values in vars(fold).values())


def test_an_unknown_correction_is_named():
    with pytest.raises(InputError, match="Did you mean 'combat'"):
        corrected("comBat", *[np.zeros((1, 1), int)] * 4)


def test_the_table_sees_which_choices_remove_site_and_keep_biology():
    units, _, _, features = scored_cohort(0.9, patients=400)
    noise = np.random.default_rng(1).normal(size=features.shape)
    rows = [
        {"embedding": name, "correction": correction}
        | site_signal_left(units, values, correction)
        | biology_kept(units, values, correction)
        for name, values in {"noise": noise, "plain": features}.items()
        for correction in CORRECTIONS
    ]
    table = rank_mitigations(pd.DataFrame(rows))
    assert table["embedding"].tolist() == ["plain"] * 4 + ["noise"] * 4
    plain = table.head(4).set_index("correction")
    assert plain.loc["none", "site_auroc"] > 0.95
    for correction in ("combat", "remove_site_directions"):
        assert plain.loc[correction, "site_auroc"] < 0.7
        assert plain.loc[correction, "robustness_index"] > plain.loc["none", "robustness_index"] + 0.2
        assert plain.loc[correction, "auroc_within_site"] > 0.7


@pytest.mark.parametrize(("sites", "classes"), [(5, 5), (20, 2)])
def test_noise_scores_the_known_baseline(sites, classes):
    found = robustness_index(
        np.random.default_rng(0).normal(size=(1000, 16)), crossed_units(sites, classes, 1000)
    )
    assert (found.index, found.baseline) == pytest.approx([(sites - 1) / (sites + classes - 2)] * 2, abs=0.02)
    assert found.knn_accuracy == pytest.approx(1 / classes, abs=0.05)


def test_robustness_index_equals_a_count_over_scikit_learns_neighbours():
    units, _, _, features = scored_cohort(most_slides=3)
    standardised = (features - features.mean(axis=0)) / features.std(axis=0)
    ranked = (
        NearestNeighbors(n_neighbors=10, metric="cosine").fit(standardised).kneighbors(return_distance=False)
    )
    patient, site, label = (units[column].to_numpy() for column in ("patient", "site", "label"))
    nearest = np.array([others[patient[others] != patient[row]][:5] for row, others in enumerate(ranked)])
    same_class, same_site = label[nearest] == label[:, None], site[nearest] == site[:, None]
    biological, confounded = (same_class & ~same_site).sum(), (same_site & ~same_class).sum()
    assert robustness_index(features, units, neighbours=5).index == pytest.approx(
        biological / (biological + confounded)
    )


def test_error_rates_count_patients():
    units = pd.DataFrame(
        {
            "patient": list("aaabcdefgh"),
            "label": ["no"] * 5 + ["yes"] * 5,
            "standard_fold": 1,
            "ancestry": ["afr"] * 4 + ["eur"] * 5 + [None],
        }
    )
    yes = np.array([0.9, 0.9, 0.9, 0.1, 0.1, 0.9, 0.9, 0.9, 0.1, 0.9])
    table = error_rates(
        units, {"standard": np.column_stack([1 - yes, yes])}, ["no", "yes"], units["ancestry"]
    )
    rates = table.query("positive_class == 'yes'").set_index("group")
    assert rates.loc["afr", ["negatives", "false_positive_rate", "false_discovery_rate"]].tolist() == [
        2,
        0.5,
        1,
    ]
    assert np.isnan(rates.loc["afr", "false_negative_rate"])
    assert rates.loc["eur", ["positives", "false_negative_rate", "false_positive_rate"]].tolist() == [
        4,
        0.25,
        0,
    ]
    assert rates.loc["(unknown)", "positives"] == 1


def test_a_score_on_the_cut_is_called_for_one_of_two_classes():
    units = pd.DataFrame({"patient": range(6), "label": ["no"] * 3 + ["yes"] * 3, "standard_fold": 1})
    yes = np.array([0.1, 0.5, 0.9, 0.5, 0.5, 0.9])
    rates = error_rates(units, {"standard": np.column_stack([1 - yes, yes])}, ["no", "yes"], np.zeros(6))
    assert rates["called"].tolist() == [4, 2]
    assert rates["false_negative_rate"].tolist() == rates["false_positive_rate"].tolist()[::-1]


def test_a_rare_class_takes_no_calls_from_the_others():
    rng, label = np.random.default_rng(0), np.array(["a", "b"] * 150 + ["rare"] * 3)
    units = pd.DataFrame({"patient": range(303), "label": label, "standard_fold": np.arange(303) % 3})
    a, rare = np.where(label == "a", 0.8, 0.2), rng.uniform(0, 0.05, 303)
    scores = np.column_stack([a * (1 - rare), (1 - a) * (1 - rare), rare])
    rates = error_rates(units, {"standard": scores}, ["a", "b", "rare"], np.zeros(303))
    assert rates["false_negative_rate"].tolist()[:2] == [0, 0]


def test_standard_folds_send_false_positives_to_sites_of_high_prevalence():
    units, scores, classes, _ = scored_cohort(0.5, patients=600)
    table = error_rates(units, scores, classes, units["site"]).query(
        "scheme == 'standard' and positive_class == '1'"
    )
    prevalence = table["positives"] / (table["positives"] + table["negatives"])
    assert prevalence.corr(table["false_positive_rate"]) > 0.8
