"""A cohort's patients, slides and labels, with a reason for everything left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sitesig.clinical.barcodes import site_code_of
from sitesig.clinical.columns import MPP_NAMES, SITE_NAMES
from sitesig.clinical.outcomes import label_units
from sitesig.clinical.records import JoinedTables, join_tables, single_values
from sitesig.clinical.settings import Columns, Outcome
from sitesig.clinical.sites import institutions, site_names_in
from sitesig.clinical.tables import read_table
from sitesig.clinical.values import listed, numbers, one_spelling, text_key
from sitesig.errors import InputError

LABEL_COLUMNS = ["outcome", "patient", "slide", "label"]
EXCLUSION_COLUMNS = ["patient", "slide", "outcome", "reason"]


@dataclass(frozen=True)
class ClinicalCohort:
    """Sorted frames of text, but for `mpp`. A column is NA where it does not apply."""

    patients: pd.DataFrame  # patient, site; only those who have a site
    slides: pd.DataFrame  # slide, patient, mpp; of all patients, so that every file can be accounted for
    labels: pd.DataFrame  # outcome, patient, slide, label
    exclusions: pd.DataFrame  # patient, slide, outcome, reason


def assemble_cohort(
    tables: Sequence[Path],
    *,
    columns: Columns,
    outcomes: Sequence[Outcome],
    slide_outcomes: Sequence[Outcome],
) -> ClinicalCohort:
    """Read the tables and join them on patient. A patient in any of them is in the cohort."""
    frames = {str(path): read_table(path) for path in tables}
    return cohort_from_frames(frames, columns=columns, outcomes=outcomes, slide_outcomes=slide_outcomes)


def cohort_from_frames(
    frames: Mapping[str, pd.DataFrame],
    *,
    columns: Columns,
    outcomes: Sequence[Outcome],
    slide_outcomes: Sequence[Outcome],
) -> ClinicalCohort:
    """As `assemble_cohort`, from frames such as `read_table` gives, under the names that messages use."""
    names = Counter(outcome.name for outcome in (*outcomes, *slide_outcomes))
    if twice := sorted(name for name, count in names.items() if count > 1):
        raise InputError(f"Outcome {listed(twice)} is listed twice. Give each outcome its own name.")
    code_tables = {source: codes for source, frame in frames.items() if (codes := site_names_in(frame))}
    tables = {source: frame for source, frame in frames.items() if source not in code_tables}
    if not tables:
        raise InputError("The cohort has no table of patients. List one under `tables`.")
    joined = join_tables(tables, columns)
    site_names = {code: name for codes in code_tables.values() for code, name in codes.items()}
    everyone = _patients(joined, columns, institutions(site_names))
    patients = everyone.dropna().reset_index(drop=True)
    slides = _slides(joined, columns)
    if slide_outcomes and slides.empty:
        raise InputError(
            f"Outcome '{slide_outcomes[0].name}' is per slide, but no slides are named in "
            f"{', '.join(tables)}. Name the column with --slide or `columns: {{slide: NAME}}`."
        )
    slide_units = slides.loc[slides["patient"].isin(patients["patient"]), ["patient", "slide"]]
    labelled = [label_units(joined, outcome, patients[["patient"]]) for outcome in outcomes]
    labelled += [label_units(joined, outcome, slide_units) for outcome in slide_outcomes]
    nameless = joined.rows[joined.rows["patient"].isna()]
    exclusions = [
        nameless.assign(reason=[f"a row of {Path(name).name} has no patient" for name in nameless["source"]]),
        everyone[everyone["site"].isna()].assign(reason="no site"),
        *(units[units["label"].isna()] for units in labelled),
    ]
    labels = stacked([units[units["label"].notna()] for units in labelled], LABEL_COLUMNS)
    return ClinicalCohort(patients, slides, labels, stacked(exclusions, EXCLUSION_COLUMNS))


def stacked(frames: Sequence[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """These columns of all the frames, as sorted text."""
    parts = [frame.reindex(columns=columns).astype("str") for frame in (pd.DataFrame(), *frames)]
    return pd.concat(parts).sort_values(columns, ignore_index=True)


def _patients(joined: JoinedTables, columns: Columns, institution_of: Mapping[str, str]) -> pd.DataFrame:
    patients = pd.Series(sorted(joined.rows["patient"].dropna().unique()), dtype="str")
    sites = codes = patients.map(site_code_of).astype("str")
    column = columns.site or next(filter(joined.has, SITE_NAMES), None)
    if column:
        cells = joined.cells(column).dropna(subset=["patient", "value"])
        # A column that repeats the barcodes' codes adds nothing, and a spreadsheet may have eaten its zeros.
        repeats_codes = cells["value"].str.zfill(2).str.upper() == cells["patient"].map(site_code_of)
        cells = cells[~repeats_codes.groupby(cells["source"]).transform("all")]
        if not cells.empty or repeats_codes.empty:
            cells = cells.assign(value=one_spelling(cells["value"], text_key))
            sites = patients.map(single_values(cells, "patient", "site")).astype("str")
    if sites.isna().all():
        raise InputError(
            f"No patient in {', '.join(joined.tables)} has a site. Add a column `site`, or name the one "
            "that holds it with --site or `columns: {site: NAME}`."
        )
    if institution_of:
        sites = sites.mask(sites == codes, codes.map(institution_of)).fillna(sites).astype("str")
    return pd.DataFrame({"patient": patients, "site": sites})


def _slides(joined: JoinedTables, columns: Columns) -> pd.DataFrame:
    patient_of_slide = single_values(
        joined.rows.assign(value=joined.rows["patient"]),
        "slide",
        "patient",
        "Correct the table, or name a column that identifies each slide, as in `columns: {slide: NAME}`.",
    )
    slides = patient_of_slide.rename("patient").reset_index().assign(mpp=np.nan)
    column = columns.mpp or next(filter(joined.has, MPP_NAMES), None)
    if column is None or slides.empty:
        return slides
    cells = joined.cells(column)
    cells = cells[cells["patient"].isin(slides["patient"])]
    cells = cells.assign(value=numbers(cells["value"], joined.where(column)))
    by_patient = single_values(cells[cells["slide"].isna()], "patient", f"'{column}'")
    by_slide = single_values(cells, "slide", f"'{column}'")
    return slides.assign(mpp=slides["slide"].map(by_slide).fillna(slides["patient"].map(by_patient)))
