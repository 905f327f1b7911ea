"""Patients, labels and folds."""

from sitesig.pipeline import folds, heterogeneity, patients, sources
from sitesig_dagster.assets.factory import Step

STEPS = (
    Step(
        {"clinical_sources": "The cohort's tables and snapshots of TCGA's services, and its list of slides."},
        sources.observe_sources,
    ),
    Step(
        {"patients": "Patients with their sites, slides and labels, and the reason for each one left out."},
        patients.build_patients,
        after=["clinical_sources"],
    ),
    Step(
        {"clinical_heterogeneity": "Chi-squared tests of whether each outcome differs between sites."},
        heterogeneity.compare_outcomes,
        after=["patients"],
    ),
    Step(
        {"fold_assignments": "For each outcome, standard folds and folds that keep every site whole."},
        folds.assign_folds,
        after=["patients"],
    ),
)
