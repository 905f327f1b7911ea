import numpy as np
import pandas as pd
import pytest

from benchmarks.cohorts import Design, Truth, simulate
from sitesig.errors import InputError
from sitesig.folds.plan import plan_folds
from sitesig.folds.standard import standard_folds


def cohort(**design):
    return simulate(
        Design(patients=150, sites=9, **design), Truth(0.5, False, True), np.random.default_rng(0)
    )[0]


def from_counts(counts):
    rows = [(f"s{s}", "abc"[c]) for (s, c), count in np.ndenumerate(counts) for _ in range(count)]
    units = pd.DataFrame(rows, columns=["site", "label"])
    return units.assign(patient=units.index.astype(str))


@pytest.mark.parametrize("most_slides", [1, 4])
def test_each_patient_has_one_fold_per_scheme_and_each_site_one_preserved_fold(most_slides):
    units = cohort(classes=3, most_slides=most_slides)
    folds = plan_folds(units, 3, 0).assignments.pivot(index="patient", columns="scheme", values="fold")
    placed = units.join(folds, on="patient")
    assert set(folds.index) == set(units["patient"])
    assert (placed.groupby("site")["preserved"].nunique() == 1).all()
    for scheme in ("standard", "preserved"):
        assert placed.groupby("label")[scheme].agg(set).tolist() == [{1, 2, 3}] * 3


@pytest.mark.parametrize("most_slides", [1, 4])
def test_names_of_classes_and_order_of_rows_do_not_matter(most_slides):
    units = cohort(most_slides=most_slides)
    renamed = units.assign(label=units["label"].map({"0": "yes", "1": "no"})).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(plan_folds(units, 3, 5).assignments, plan_folds(renamed, 3, 5).assignments)


def test_renaming_classes_of_equal_size_does_not_matter():
    units = from_counts([[5, 5]] * 6)
    swapped = units.assign(label=units["label"].map({"a": "b", "b": "a"}))
    pd.testing.assert_series_equal(standard_folds(units, 4, 0), standard_folds(swapped, 4, 0))


def test_standard_folds_are_even_to_one_patient_and_follow_the_seed():
    units = cohort(classes=4)
    folds = units["patient"].map(standard_folds(units, 4, 0))
    table = pd.crosstab(folds, units["label"]).assign(size=folds.value_counts())
    assert (table.max() - table.min() <= 1).all()
    assert not standard_folds(units, 4, 0).equals(standard_folds(units, 4, 1))


def test_a_confined_class_is_named_and_the_rest_are_planned():
    plan = plan_folds(from_counts([[5, 5, 4], [5, 5, 0], [5, 5, 0], [3, 2, 1]]), 3, 0)
    assert (plan.reason, plan.unscored_classes) == (None, ("c",))


@pytest.mark.parametrize(
    ("counts", "reason"),
    [
        ([[9, 9], [9, 9]], "from 2 sites"),
        ([[45, 45], [3, 2], [2, 3]], "'s0' holds 90%"),
        ([[9, 9], [9, 0], [9, 0]], "class 'b' is found at only one site"),
        ([[9], [9], [9]], "same class"),
        ([[0]], "No patient"),
    ],
)
def test_a_cohort_that_cannot_answer_gets_a_reason(counts, reason):
    plan = plan_folds(from_counts(counts), 3, 0)
    assert reason in plan.reason
    assert plan.assignments.empty
    assert list(plan.assignments) == ["patient", "scheme", "fold"]


def test_a_patient_at_two_sites_is_refused():
    units = pd.DataFrame({"patient": ["007", "007"], "site": ["01", "1"], "label": ["a", "a"]})
    with pytest.raises(InputError, match="'007'"):
        plan_folds(units, 3, 0)
