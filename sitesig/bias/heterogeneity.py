"""Do clinical variables and image statistics differ between sites? (Howard et al. 2021, Figs. 2 and 4)"""

import zlib

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from sitesig.bias.fdr import benjamini_hochberg

_PERMUTATIONS = 9999
_SMALL_EXPECTED_COUNT = 5
_CLINICAL_COLUMNS = {
    "variable": "str",
    "n": "int64",
    "chi2": "float64",
    "dof": "int64",
    "p_value": "float64",
    "q_value": "float64",
    "cramers_v": "float64",
    "p_permutation": "float64",
}
_IMAGE_COLUMNS = {
    "condition": "str",
    "statistic": "str",
    "n": "int64",
    "f": "float64",
    "p_value": "float64",
    "q_value": "float64",
}


def clinical_heterogeneity(units: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Pearson's chi-squared test of site against label for each variable, without continuity correction.

    `units` has variable, site and label, one row for each thing counted. `q_value` adjusts `p_value` over
    the variables. `p_permutation` is given where an expected count is under 5.
    """
    rows = []
    for variable, group in units.groupby("variable") if len(units) else ():
        counts = group.groupby(["site", "label"], observed=True).size().unstack(fill_value=0).to_numpy()
        # Seeded by name, so that adding a variable moves no other's p-value.
        rng = np.random.default_rng([seed, zlib.crc32(str(variable).encode())])
        rows.append({"variable": variable, "n": counts.sum(), **_chi_squared(counts, rng)})
    result = pd.DataFrame(rows, columns=list(_CLINICAL_COLUMNS)).astype(_CLINICAL_COLUMNS)
    return result.assign(q_value=benjamini_hochberg(result["p_value"].to_numpy()))


def image_heterogeneity(values: pd.DataFrame) -> pd.DataFrame:
    """One-way ANOVA of each statistic by site. `q_value` adjusts over the statistics of one condition.

    `values` has condition, statistic, site and value. Values that are not finite are not counted.
    """
    rows = []
    for (condition, statistic), group in values.groupby(["condition", "statistic"]) if len(values) else ():
        usable = group[np.isfinite(group["value"].astype(float)) & group["site"].notna()]
        # Sorted, so that not even rounding depends on the order of rows.
        usable = usable.sort_values(["site", "value"])
        test = _anova(usable["value"].to_numpy(float), pd.factorize(usable["site"])[0])
        rows.append({"condition": condition, "statistic": statistic, "n": len(usable), **test})
    result = pd.DataFrame(rows, columns=list(_IMAGE_COLUMNS)).astype(_IMAGE_COLUMNS)
    for _, family in result.groupby("condition"):
        result.loc[family.index, "q_value"] = benjamini_hochberg(family["p_value"].to_numpy())
    return result


def _chi_squared(counts: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    if min(counts.shape) < 2:
        return {"dof": 0}
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi2 = ((counts - expected) ** 2 / expected).sum()
    dof = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    test = {
        "chi2": chi2,
        "dof": dof,
        "p_value": chdtrc(dof, chi2),
        "cramers_v": np.sqrt(chi2 / counts.sum() / (min(counts.shape) - 1)),
    }
    if expected.min() < _SMALL_EXPECTED_COUNT:
        # The tolerance keeps tables that tie with the observed one from being lost to rounding.
        as_extreme = _permuted_chi_squared(counts, expected, rng) >= chi2 * (1 - 1e-9)
        test["p_permutation"] = (1 + as_extreme.sum()) / (1 + _PERMUTATIONS)
    return test


def _permuted_chi_squared(counts: np.ndarray, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Permuting labels fills each cell hypergeometrically, which costs nothing per patient."""
    chi2 = np.zeros(_PERMUTATIONS)
    unplaced = np.repeat(counts.sum(axis=0)[:, None], _PERMUTATIONS, axis=1)
    for site, site_size in enumerate(counts.sum(axis=1)):
        places = np.full(_PERMUTATIONS, site_size)
        in_later_classes = unplaced.sum(axis=0)
        for label in range(counts.shape[1]):
            in_later_classes -= unplaced[label]
            drawn = rng.hypergeometric(unplaced[label], in_later_classes, places)
            unplaced[label] -= drawn
            places -= drawn
            chi2 += (drawn - expected[site, label]) ** 2 / expected[site, label]
    return chi2


def _anova(values: np.ndarray, sites: np.ndarray) -> dict[str, float]:
    sizes = np.bincount(sites)
    dof_between, dof_within = len(sizes) - 1, len(values) - len(sizes)
    if dof_between < 1 or dof_within < 1 or values.min() == values.max():
        return {}
    centred = values - values.mean()
    means = np.bincount(sites, centred) / sizes
    between = (sizes * means**2).sum() / dof_between
    within = ((centred - means[sites]) ** 2).sum() / dof_within
    f = between / within if within else np.inf
    return {"f": f, "p_value": fdtrc(dof_between, dof_within, f)}
