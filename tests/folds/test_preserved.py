import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from sitesig.errors import InputError
from sitesig.folds.preserved import preserved_site_folds


def merit(counts, folds, k):
    """Classes that miss a fold, then the objective, for each assignment (row) of `folds`."""
    loads = np.einsum("ask,sc->akc", np.eye(k, dtype=int)[folds], counts)
    incomplete = (loads == 0).any(axis=1).sum(axis=1)
    objective = ((k * loads - counts.sum(axis=0)) ** 2).sum(axis=(1, 2))
    filled = loads.any(axis=2).all(axis=1)
    return list(zip(incomplete[filled], objective[filled], strict=True))


def random_counts(rng, sites, classes):
    counts = rng.integers(1, rng.choice([3, 10, 80]), (sites, classes)) * (rng.random((sites, classes)) < 0.6)
    counts[~counts.any(axis=1), 0] = 1
    return counts


@pytest.mark.parametrize(("k", "most_sites"), [(2, 11), (3, 8), (4, 7), (5, 6)])
def test_equals_brute_force(k, most_sites):
    rng = np.random.default_rng(k)
    for _ in range(60):
        counts = random_counts(rng, rng.integers(k, most_sites + 1), rng.integers(1, 5))
        every_split = np.array(list(itertools.product([0], *[range(k)] * (len(counts) - 1))))
        best = min(merit(counts, every_split, k))
        split = preserved_site_folds(counts, k)
        assert merit(counts, split.fold_of_site[None], k) == [best]
        assert (split.objective, split.proved_optimal, split.gap) == (best[1], True, 0)


@pytest.mark.parametrize("patients", [2**14 - 1, 2**14 + 9, 2**16, 2_000_000])
def test_large_counts_overflow_nothing(patients):
    rng, every_split = np.random.default_rng(0), np.array(list(itertools.product([0], *[range(3)] * 5)))
    for classes in (1, 1, 2, 3):
        shares = rng.dirichlet(np.full(6 * classes, 0.3)).reshape(6, classes)
        counts = 1 + (shares * (patients - shares.size)).astype(int)
        split = preserved_site_folds(counts, 3)
        assert (split.objective, split.gap) == (min(merit(counts, every_split, 3))[1], 0)


def test_a_starved_search_gives_a_valid_split_and_an_honest_gap():
    rng = np.random.default_rng(0)
    unproved = 0
    for _ in range(30):
        counts = rng.integers(1, 40, (10, 3))
        best, rough = preserved_site_folds(counts), preserved_site_folds(counts, budget=1)
        assert set(rough.fold_of_site) == {0, 1, 2}
        assert rough.objective - rough.gap <= best.objective <= rough.objective
        assert rough.proved_optimal == (rough.gap == 0)
        unproved += not rough.proved_optimal
    assert unproved > 10


def test_agrees_with_the_quadratic_programme():
    rng = np.random.default_rng(1)
    # No two folds can each hold all three classes of this one.
    instances = [(np.array([[4, 1, 0], [0, 2, 3], [1, 0, 5]]), 2)]
    instances += [(random_counts(rng, 7, 3), 3) for _ in range(4)]
    for counts, k in instances:
        ours, theirs = preserved_site_folds(counts, k), preserved_site_folds(counts, k, solver="cvxpy")
        assert theirs.proved_optimal
        assert merit(counts, ours.fold_of_site[None], k) == merit(counts, theirs.fold_of_site[None], k)


def test_real_instances_are_proved_and_never_worse_than_published(real_data):
    instances = json.loads((real_data / "clinical" / "fold_instances.json").read_text())
    splits = {instance["name"]: preserved_site_folds(instance["counts"]) for instance in instances}
    assert sum(split.proved_optimal for split in splits.values()) == 58
    assert all(splits[one["name"]].objective <= one["published_objective"] for one in instances)
    assert (splits["example"].objective, splits["example"].largest_deviation) == (6, 0)
    assert sum(preserved_site_folds(one["counts"], 5).proved_optimal for one in instances) >= 55


def test_largest_deviation_counts_patients_beyond_rounding():
    assert preserved_site_folds([[20, 1], [5, 1], [6, 2]]).largest_deviation == 9


def test_a_site_without_patients_does_not_fill_a_fold():
    split = preserved_site_folds([[0, 0], [9, 0], [0, 0], [0, 1], [1, 0]])
    assert split.fold_counts.any(axis=1).all()


def test_a_thousand_small_sites_are_split_perfectly():
    split = preserved_site_folds(np.random.default_rng(0).poisson(1.5, (1000, 3)), 5)
    assert split.proved_optimal
    assert split.largest_deviation == 0


@pytest.mark.parametrize(
    ("counts", "k", "message"),
    [
        ([[1, 2], [3, 4]], 3, "at least 3 sites"),
        ([[1, 2], [3, 4]], 1, "number of folds"),
        ([[1, -2], [3, 4]], 2, "whole numbers"),
        ([[1, 2.5], [3, 4]], 2, "whole numbers"),
        ([[1, np.nan], [3, 4]], 2, "whole numbers"),
        ([[1, 2], [3]], 2, "sites × classes"),
        ([1, 2, 3], 2, "sites × classes"),
        ([[1e12, 1], [1, 1]], 2, "up to"),
    ],
)
def test_bad_input_is_named(counts, k, message):
    with pytest.raises(InputError, match=message):
        preserved_site_folds(counts, k)


def test_planning_and_verdicts_import_nothing_slow():
    slow = "{'numba', 'scipy', 'sklearn', 'cvxpy'}"
    code = f"import sys, sitesig.folds.plan, sitesig.bias.verdicts; assert not {slow} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
