"""A TCGA cohort from its source files, with no network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sitesig.clinical.barcodes import is_diagnostic_slide, is_normal_tissue, patient_of, site_code_of
from sitesig.clinical.cohort import EXCLUSION_COLUMNS, ClinicalCohort, cohort_from_frames, stacked
from sitesig.clinical.columns import find_column
from sitesig.clinical.records import join_tables
from sitesig.clinical.settings import Columns, Outcome
from sitesig.clinical.sites import institutions
from sitesig.clinical.tables import read_table
from sitesig.clinical.tcga.files import RemoteFile
from sitesig.clinical.tcga.readers import Sources
from sitesig.clinical.tcga.variables import Variable, variable_named, with_defaults
from sitesig.errors import InputError

_OURS = Columns(patient="patient", site="tcga institution", slide="tcga slide")


@dataclass(frozen=True)
class TcgaSources:
    """The slides, and the files of each kind.

    Kinds are cases, site_codes, biotab, cdr, ancestry, immune, deephistology, cbioportal, mutations and maf.
    """

    files: Mapping[str, Sequence[Path]]
    slides: Sequence[RemoteFile]


def resolve_outcomes(
    outcomes: Sequence[Outcome], tables: Sequence[pd.DataFrame]
) -> tuple[list[Outcome], dict[str, Variable]]:
    """The outcomes in full, and what TCGA must supply. A column of the user's own outranks a name of ours."""
    own = [column for table in tables for column in table.columns]
    full = [one if find_column(own, *one.source_columns) else with_defaults(one) for one in outcomes]
    wanted = sorted({name for outcome in full for name in outcome.source_columns})
    return full, {name: variable_named(name) for name in wanted if not find_column(own, name)}


def tcga_cohort(
    sources: TcgaSources,
    outcomes: Sequence[Outcome],
    *,
    tables: Sequence[Path] = (),
    columns: Columns = Columns(),  # noqa: B008 (frozen)
) -> ClinicalCohort:
    """The patients who have a slide, at their institutions. `tables` only add columns for outcomes."""
    own = {str(path): read_table(path) for path in tables}
    outcomes, variables = resolve_outcomes(outcomes, list(own.values()))
    cases = {case for table in Sources(sources.files, []).tables("cases") for case in table.index}
    listed = _listed_slides(sources.slides, cases)
    slides = listed[listed["reason"].isna()]
    if slides.empty:
        raise InputError(
            f"None of the {len(listed)} files listed is a tumour slide of the cohort's projects."
        )
    reader = Sources(sources.files, sorted(set(slides["patient"])))
    ours = pd.DataFrame(
        {name: variable.values(reader) for name, variable in variables.items()}, reader.patients
    )
    ours = ours.astype("str").assign(**{str(_OURS.site): _sites(reader)})
    frames = {
        "TCGA": ours.reset_index(names="patient"),
        "the GDC's slides": slides[["patient", "slide"]].rename(columns={"slide": _OURS.slide}),
        **{source: _of_patients(source, table, columns, reader.patients) for source, table in own.items()},
    }
    cohort = cohort_from_frames(frames, columns=_OURS, outcomes=outcomes, slide_outcomes=())
    exclusions = cohort.exclusions.copy()
    for outcome in outcomes:
        if variable := variables.get(outcome.source_columns[0]):
            unexplained = exclusions["outcome"].eq(outcome.name) & exclusions["reason"].eq("no value")
            exclusions.loc[unexplained, "reason"] = variable.why_missing
    no_slide = pd.DataFrame({"patient": sorted(cases - set(reader.patients)), "reason": "no slide to use"})
    left_out = [exclusions, no_slide, listed[listed["reason"].notna()]]
    return replace(cohort, exclusions=stacked(left_out, EXCLUSION_COLUMNS))


def _listed_slides(files: Sequence[RemoteFile], cases: set[str]) -> pd.DataFrame:
    names = [file.name for file in files]
    if twice := sorted(name for name, count in Counter(names).items() if count > 1):
        raise InputError(f"The slide {twice[0]} is listed under two ids. Keep one in the manifest.")
    # A manifest of nothing but frozen sections was chosen so; mixed with diagnostic slides, they mislead.
    any_diagnostic = any(map(is_diagnostic_slide, names))

    def reason(name: str) -> str | None:
        if not name.lower().endswith(".svs") or patient_of(name) is None:
            return "not a TCGA slide"
        if cases and patient_of(name) not in cases:
            return "not a case of the cohort's projects"
        if is_normal_tissue(name):
            return "normal tissue"
        return "frozen section" if any_diagnostic and not is_diagnostic_slide(name) else None

    rows = [(patient_of(name), name, reason(name)) for name in names]
    return pd.DataFrame(rows, columns=["patient", "slide", "reason"], dtype="str")


def _sites(reader: Sources) -> list[str]:
    codes = [str(site_code_of(patient)) for patient in reader.patients]
    names = reader.site_names()
    if unnamed := sorted(set(codes) - set(names)):
        raise InputError(
            f"The GDC names no institution for the site codes {', '.join(unnamed)}, so one institution could "
            "be split across folds. Give the GDC's code table as `site_codes` under `services`."
        )
    institution = institutions({code: names[code] for code in codes})
    return [institution[code] for code in codes]


def _of_patients(source: str, table: pd.DataFrame, columns: Columns, patients: pd.Index) -> pd.DataFrame:
    patient = columns.patient if columns.patient and find_column(table.columns, columns.patient) else None
    barcodes = join_tables({source: table}, Columns(patient=patient)).rows["patient"].array
    if not barcodes.isin(patients).any():
        raise InputError(f"{source} names none of the cohort's patients. Identify them by TCGA barcode.")
    return table.assign(patient=barcodes)[barcodes.isin(patients)]
