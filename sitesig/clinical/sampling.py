"""A few patients from each site, for a first look."""

import hashlib
from dataclasses import replace

from sitesig.clinical.cohort import EXCLUSION_COLUMNS, ClinicalCohort, stacked


def sample_per_site(cohort: ClinicalCohort, patients_per_site: int, seed: int) -> ClinicalCohort:
    """Each patient's draw is their own, so a larger sample or a later release reuses the slides fetched."""
    patients = cohort.patients
    draws = patients["patient"].map(lambda name: hashlib.sha256(f"{seed} {name}".encode()).hexdigest())
    chosen = patients.loc[draws.sort_values().index].groupby("site").head(patients_per_site).sort_index()
    others = patients.drop(chosen.index).assign(reason=f"not in the sample of {patients_per_site} per site")
    earlier = cohort.exclusions[
        cohort.exclusions["outcome"].isna() | cohort.exclusions["patient"].isin(chosen["patient"])
    ]
    return replace(
        cohort,
        patients=chosen.reset_index(drop=True),
        labels=cohort.labels[cohort.labels["patient"].isin(chosen["patient"])].reset_index(drop=True),
        exclusions=stacked([earlier, others], EXCLUSION_COLUMNS),
    )
