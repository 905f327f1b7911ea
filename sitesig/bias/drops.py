"""The fall from standard to unseen-site AUROC, over many outcomes (Howard et al. 2021, Fig. 6a and b)."""

from collections.abc import Mapping

import pandas as pd

from sitesig.bias.results import FALSE_DISCOVERY_RATE


def summarise_drops(of_cohort: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From each cohort's `outcome_bias`: a row per cohort and condition, and a row per condition."""
    if not of_cohort:
        return pd.DataFrame(), pd.DataFrame()
    outcomes = pd.concat([rows.assign(cohort=name) for name, rows in of_cohort.items()], ignore_index=True)
    outcomes = outcomes[outcomes["verdict"] != "not_assessable"]
    drop = outcomes["auroc_standard"] - outcomes["auroc_preserved"]
    predictable = (outcomes["q_paper_standard"] <= FALSE_DISCOVERY_RATE) & drop.notna()
    marked = outcomes.assign(
        drop=drop,
        with_signal=outcomes["verdict"].isin(["robust", "unresolved", "inflated"]),
        overstated=outcomes["verdict"].isin(["inflated", "site_driven"]),
        predictable=predictable,
        declined=(drop > 0).astype(float).where(predictable),
        undetectable=(outcomes["q_paper_preserved"] > FALSE_DISCOVERY_RATE).astype(float).where(predictable),
    )

    def over(*keys: str) -> pd.DataFrame:
        return marked.groupby(list(keys), sort=False, as_index=False).agg(
            outcomes=("drop", "size"),
            mean_drop=("drop", "mean"),
            smallest_drop=("drop", "min"),
            largest_drop=("drop", "max"),
            with_signal=("with_signal", "sum"),
            overstated=("overstated", "sum"),
            predictable=("predictable", "sum"),
            share_declined=("declined", "mean"),
            share_undetectable=("undetectable", "mean"),
        )

    return over("cohort", "condition"), over("condition")
