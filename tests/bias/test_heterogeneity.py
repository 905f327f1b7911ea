import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sitesig.bias.heterogeneity import clinical_heterogeneity, image_heterogeneity


def units_of(counts, variable="v"):
    rows = [(variable, f"s{i}", f"c{j}") for (i, j), n in np.ndenumerate(np.array(counts)) for _ in range(n)]
    return pd.DataFrame(rows, columns=["variable", "site", "label"])


def test_chi_squared_matches_scipy():
    rng = np.random.default_rng(0)
    tables = [rng.integers(10, 40, size=rng.integers(2, 6, size=2)) for _ in range(8)]
    result = clinical_heterogeneity(pd.concat(units_of(t, f"v{n}") for n, t in enumerate(tables)), seed=0)
    expected = [stats.chi2_contingency(table, correction=False) for table in tables]
    p_values = [test.pvalue for test in expected]
    assert list(result["chi2"]) == pytest.approx([test.statistic for test in expected])
    assert list(result["p_value"]) == pytest.approx(p_values)
    assert list(result["q_value"]) == pytest.approx(stats.false_discovery_control(p_values))
    assert list(result["cramers_v"]) == pytest.approx([stats.contingency.association(t) for t in tables])
    assert result["p_permutation"].isna().all()


@pytest.mark.parametrize("counts", [[[3, 1], [1, 3]], [[4, 1, 0], [1, 3, 2], [0, 2, 1], [2, 2, 2]]])
def test_small_counts_get_the_p_value_of_shuffled_labels(counts):
    method = stats.MonteCarloMethod(n_resamples=50_000, rng=np.random.default_rng(0))
    expected = stats.chi2_contingency(counts, correction=False, method=method).pvalue
    result = clinical_heterogeneity(units_of(counts), seed=0)
    assert result["p_permutation"].item() == pytest.approx(expected, abs=0.02)
    assert result.equals(clinical_heterogeneity(units_of(counts).sample(frac=1, random_state=0), seed=0))


@pytest.mark.parametrize("counts", [[[3, 4]], [[3], [4]]])
def test_one_site_or_one_class_is_no_test(counts):
    result = clinical_heterogeneity(
        pd.concat([units_of(counts, "a"), units_of([[9, 1], [1, 9]], "b")]), seed=0
    )
    assert result["p_value"].isna().tolist() == [True, False]
    assert result["q_value"][1] == result["p_value"][1]


def test_anova_matches_scipy_and_adjusts_within_a_condition():
    rng = np.random.default_rng(0)
    groups = {(c, s): [rng.normal(0.4 * i, size=5 + i) for i in range(3)] for c in "ab" for s in "xyz"}
    rows = [(*key, f"s{i}", v) for key, sites in groups.items() for i, site in enumerate(sites) for v in site]
    values = pd.DataFrame(
        [*rows, ("a", "x", "s0", np.nan)], columns=["condition", "statistic", "site", "value"]
    )
    result = image_heterogeneity(values)
    expected = [stats.f_oneway(*sites) for sites in groups.values()]
    q_values = stats.false_discovery_control(np.reshape([test.pvalue for test in expected], (2, 3)), axis=1)
    assert list(result["f"]) == pytest.approx([test.statistic for test in expected])
    assert list(result["q_value"]) == pytest.approx(q_values.ravel())
    assert set(result["n"]) == {18}
    assert result.equals(image_heterogeneity(values[::-1]))


@pytest.mark.parametrize(
    ("sites", "numbers"), [("aabb", [0.1] * 4), ("aaa", [1, 2, 3]), ("ab", [1, 2]), ("ab", [np.nan] * 2)]
)
def test_degenerate_statistics_are_no_test(sites, numbers):
    values = pd.DataFrame({"condition": "c", "statistic": "s", "site": list(sites), "value": numbers})
    assert np.isnan(image_heterogeneity(values)["p_value"].item())


def test_no_rows_give_the_columns():
    assert "cramers_v" in clinical_heterogeneity(pd.DataFrame(), seed=0)
    assert "q_value" in image_heterogeneity(pd.DataFrame())
