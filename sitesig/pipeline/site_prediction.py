"""The step that says how well the embeddings give away the site."""

from dataclasses import asdict

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.models import PREDICTIONS
from sitesig.lake.tables.results import SITE_PREDICTION
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import SITE


def assess_sites(scope: Scope) -> Record:
    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.fdr import benjamini_hochberg
        from sitesig.bias.site_prediction import assess_site_prediction

        predictions, rows = scope.frame(PREDICTIONS), []
        for condition, long in predictions[predictions["outcome"] == SITE].groupby("condition", sort=False):
            scores = long.pivot(index=["patient", "site", "fold"], columns="class", values="score")
            units = scores.index.to_frame(index=False)
            result = assess_site_prediction(units["site"], units["fold"], scores.to_numpy(), list(scores))
            rows.append({"condition": condition, "n": len(units), "sites": scores.shape[1], **asdict(result)})
        table = pd.DataFrame(rows, columns=SITE_PREDICTION.column_names)
        return {SITE_PREDICTION: table.assign(q_value=benjamini_hochberg(table["p_value"].astype(float)))}

    return scope.derive("site_prediction", 1, make, reads=[PREDICTIONS])
