"""The step that says how well the embeddings give away the site."""

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.models import PREDICTIONS
from sitesig.lake.tables.results import SITE_PREDICTION
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import SITE


def assess_sites(scope: Scope) -> Record:
    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.site_prediction import compare_site_predictions

        predictions = scope.frame(PREDICTIONS)
        return {SITE_PREDICTION: compare_site_predictions(predictions[predictions["outcome"] == SITE])}

    return scope.derive("site_prediction", 2, make, reads=[PREDICTIONS])
