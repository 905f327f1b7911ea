"""From outcomes of any kind to the table of counts that the fold solver balances."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sitesig.errors import InputError

MOST_CLASSES = 50
_MOST_NUMERIC_CLASSES = 10
_QUANTILE_BINS = 4


def site_counts(sites: ArrayLike, outcomes: ArrayLike | None = None) -> pd.DataFrame:
    """Rows per site (sorted) and stratum, for one outcome (N,), several (N, M), or none.

    Several outcomes stand side by side, so each is balanced by itself. A numeric outcome with more than
    ten values is cut at its quartiles. A missing value counts for no class of that outcome. With no
    outcome, only the sizes of the folds are balanced.
    """
    site, names = pd.factorize(pd.Series(sites), sort=True)
    if (site < 0).any():
        raise InputError("Every row needs a site. Leave out the rows that lack one.")
    table = pd.DataFrame(np.zeros(len(site)) if outcomes is None else outcomes).infer_objects()
    if len(table) != len(site):
        raise InputError(f"There are {len(table)} rows of outcomes for {len(site)} rows of sites.")
    columns = []
    for name, values in table.items():
        stratum, strata = pd.factorize(_strata(values))
        if len(strata) > MOST_CLASSES:
            raise InputError(
                f"The outcome '{name}' has {len(strata)} different values. "
                f"Group them into at most {MOST_CLASSES} classes."
            )
        columns += [np.bincount(site[stratum == one], minlength=len(names)) for one in range(len(strata))]
    if not columns:
        raise InputError("No row has a value for the outcome.")
    # Ordered by content, so that the folds owe nothing to the classes' names.
    return pd.DataFrame(np.transpose(sorted(columns, key=tuple)), index=names)


def _strata(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > _MOST_NUMERIC_CLASSES:
        return np.floor((values.rank() - 0.5) * _QUANTILE_BINS / values.count())
    return values
