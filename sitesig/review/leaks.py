"""Whether any patient or site is on both sides of a fold, or any model was trained on whom it is tested."""

from collections.abc import Iterator

import pandas as pd

from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS, PATIENTS
from sitesig.lineage.dossier import Dossier
from sitesig.lineage.roles import FittedModel, fitted_models
from sitesig.pipeline.checks import patients_in_two_folds, sites_in_two_preserved_folds
from sitesig.report.wording import some


def leaks_in_folds(dossier: Dossier) -> Iterator[str]:
    for cohort in dossier.cohorts():
        if dossier.has(FOLD_ASSIGNMENTS, cohort):
            folds, place = dossier.frame(FOLD_ASSIGNMENTS, cohort), f"{FOLD_ASSIGNMENTS.name} of {cohort}"
            if patients := patients_in_two_folds(folds):
                yield f"{place} has a patient in two folds: {some(patients)}."
            if sites := sites_in_two_preserved_folds(folds, dossier.frame(PATIENTS, cohort)):
                yield f"{place} has a site in two preserved folds: {some(sites)}."


def leaks_in_training(dossier: Dossier) -> Iterator[str]:
    site_of = {
        cohort: dossier.frame(PATIENTS, cohort).set_index("patient")["site"] for cohort in dossier.cohorts()
    }
    for model in fitted_models(dossier):
        if both := sorted(model.trained_on & model.tested_on):
            yield f"{model} was trained on patients that it is tested on: {some(both)}."
        elif model.scheme == "preserved" and (sites := _shared_sites(model, site_of[model.cohort])):
            yield f"{model} was trained on sites that it is tested on: {some(sites)}."


def _shared_sites(model: FittedModel, site_of: pd.Series) -> list[str]:
    trained, tested = (set(site_of[site_of.index.isin(side)]) for side in (model.trained_on, model.tested_on))
    return sorted(trained & tested)
