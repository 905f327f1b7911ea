import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_validate

from sitesig import PreservedSiteKFold
from sitesig.errors import InputError

RNG = np.random.default_rng(0)
SITES = RNG.integers(24, size=300).astype(str)
Y = (RNG.random(300) < RNG.random(24)[SITES.astype(int)]).astype(int)
X = RNG.normal(size=(300, 3)) + Y[:, None]


def held_out(y, n_splits=3, sites=SITES):
    return [test for _, test in PreservedSiteKFold(n_splits).split(X, y, sites)]


def test_cross_validate_keeps_sites_whole_and_classes_even():
    result = cross_validate(
        LogisticRegression(), X, Y, groups=SITES, cv=PreservedSiteKFold(), return_indices=True
    )
    trains, tests = result["indices"]["train"], result["indices"]["test"]
    assert sorted(np.concatenate(tests)) == list(range(300))
    assert not any(set(SITES[train]) & set(SITES[test]) for train, test in zip(trains, tests, strict=True))
    assert np.ptp([Y[test].sum() for test in tests]) <= 1


@pytest.mark.parametrize("routing", [False, True])
def test_grid_search(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(
            LogisticRegression(), {"C": [1e-9, 1]}, cv=PreservedSiteKFold(4), scoring="neg_log_loss"
        )
        search.fit(pd.DataFrame(X), pd.Series(Y), groups=pd.Series(SITES, index=range(300, 0, -1)))
    assert (search.n_splits_, search.best_params_) == (4, {"C": 1})


def test_several_outcomes_are_each_balanced_and_may_be_missing():
    grade = pd.Series(np.where(X[:, 0] > 0, "high", "low")).mask(X[:, 1] > 1.5)
    tests = held_out(pd.DataFrame({"er": Y, "grade": grade}))
    assert np.ptp([Y[test].sum() for test in tests]) <= 1
    assert np.ptp([(grade[test] == "high").sum() for test in tests]) <= 1


def test_a_continuous_outcome_is_balanced_by_quartile():
    age = X[:, 0] * 10 + 60
    quartile = pd.qcut(age, 4, labels=False)
    assert np.ptp([np.bincount(quartile[test]) for test in held_out(age)], axis=0).max() <= 1


def test_without_an_outcome_sizes_are_balanced():
    assert [len(test) for test in held_out(None)] == [100] * 3


def test_leave_one_site_out():
    expected = [test.tolist() for _, test in LeaveOneGroupOut().split(X, Y, SITES)]
    assert [test.tolist() for test in held_out(Y, "sites")] == expected
    assert PreservedSiteKFold("sites").get_n_splits(groups=SITES) == 24


def test_missing_sites_are_refused():
    with pytest.raises(InputError, match="groups"):
        held_out(Y, sites=None)
    with pytest.raises(InputError, match="needs a site"):
        held_out(Y, sites=[None, *SITES[1:]])
