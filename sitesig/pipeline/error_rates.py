"""The step that says who bears a model's errors."""

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import LABELS
from sitesig.lake.tables.models import PREDICTIONS
from sitesig.lake.tables.results import ERROR_RATES
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.scored import outcome_predictions, widen
from sitesig.study.settings import GIVEN_SCORES


def count_errors(scope: Scope) -> Record:
    subgroups = [subgroup.name for subgroup in scope.cohort.subgroups]

    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.error_rates import error_rates

        labels, parts = scope.frame(LABELS), [pd.DataFrame()]
        group_of = {
            name: labels[labels["outcome"] == name].set_index("patient")["label"] for name in subgroups
        }
        for outcome, condition, rows in outcome_predictions(scope.frame(PREDICTIONS)):
            scored = widen(rows)
            # A user's logits or percentages have no known cut.
            if scored.complete and (condition != GIVEN_SCORES or scored.are_probabilities):
                groupings = {name: scored.units["patient"].map(groups) for name, groups in group_of.items()}
                for name, groups in {"site": scored.units["site"], **groupings}.items():
                    rates = error_rates(scored.units, scored.scores, scored.classes, groups)
                    rates = rates[~rates["positive_class"].isin(scored.unscored_classes)]
                    parts.append(
                        rates.assign(
                            outcome=outcome, condition=condition, grouped_by=name, subgroup=rates["group"]
                        )
                    )
        return {ERROR_RATES: pd.concat(parts)}

    return scope.derive(
        "error_rates", 2, make, reads=[PREDICTIONS, LABELS], settings={"subgroups": subgroups}
    )
