"""The step that says how much of the site can be told without any image."""

import pandas as pd

from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record
from sitesig.lake.store import Draft
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS, LABELS, PATIENTS
from sitesig.lake.tables.results import CLINICAL_BASELINE, CLINICAL_BASELINE_SCORES
from sitesig.pipeline.checks import PATIENT_IN_ONE_FOLD
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import SITE

_CONDITION = "clinical variables"


def predict_site_from_table(scope: Scope) -> Record:
    PATIENT_IN_ONE_FOLD.enforce(scope)
    seed = scope.settings.seed

    def make(draft: Draft) -> None:
        from sitesig.bias.site_prediction import compare_site_predictions

        labels, folds = scope.frame(LABELS), scope.frame(FOLD_ASSIGNMENTS)
        units = (
            folds[folds["outcome"] == SITE].merge(scope.frame(PATIENTS), on="patient").set_index("patient")
        )
        variables = labels[labels["slide"].isna()].pivot(index="patient", columns="outcome", values="label")
        variables, parts, models = variables.reindex(units.index), [], []
        for fold, tested in units.groupby("fold") if variables.shape[1] else ():
            from sitesig.bias.clinical_baseline import site_scores

            training = units.drop(tested.index)
            scores = site_scores(
                variables.loc[training.index], training["site"], variables.loc[tested.index], seed
            )
            parts.append(
                scores.rename_axis(columns="class").stack().rename("score").reset_index("class").join(tested)
            )
            models.append({"scheme": "standard", "fold": fold, "trained_on": sorted(training.index)})
        scored = pd.concat(parts).reset_index() if parts else pd.DataFrame()
        scored["condition"] = _CONDITION
        CLINICAL_BASELINE_SCORES.write(scored, draft.file(CLINICAL_BASELINE_SCORES.file_name))
        CLINICAL_BASELINE.write(compare_site_predictions(scored), draft.file(CLINICAL_BASELINE.file_name))
        draft.facts = {"heads": models}

    inputs = {table.file_name: scope.file(table).sha256 for table in (LABELS, FOLD_ASSIGNMENTS, PATIENTS)}
    return scope.once(Work(CLINICAL_BASELINE.name, 1, inputs, {"seed": seed}), make)
