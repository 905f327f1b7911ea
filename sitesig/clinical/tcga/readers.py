"""Each source of TCGA's labels as a frame of text with a row per patient barcode."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from sitesig.clinical.barcodes import is_normal_tissue, patient_of
from sitesig.clinical.columns import find_column
from sitesig.clinical.records import join_tables
from sitesig.clinical.settings import Columns
from sitesig.clinical.sites import site_names_in
from sitesig.clinical.tables import read_table
from sitesig.clinical.tcga.gdc import hits_of
from sitesig.clinical.values import clean_cells, without_na
from sitesig.errors import InputError

MUTATED, WILD_TYPE = "mutated", "wild type"
_MAF_COLUMNS = ["Hugo_Symbol", "Variant_Classification", "Tumor_Sample_Barcode"]
# What cBioPortal's importer leaves out, so that a MAF and the portal agree.
_HARMLESS = ["Silent", "Intron", "IGR", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "RNA"]
_MARKS = {
    "site_codes": ("TSS Code",),
    "cdr": ("PFI.time",),
    "ancestry": ("consensus_ancestry",),
    "immune": ("Immune Subtype", "Subtype_Immune_Model_Based"),
}


class Sources:
    """The files of each kind, read for the cohort's patients."""

    def __init__(self, files: Mapping[str, Sequence[Path]], patients: Sequence[str]) -> None:
        self._files = files
        self.patients = pd.Index(patients, dtype="str")
        self._tables: dict[str, list[pd.DataFrame]] = {}

    def tables(self, kind: str) -> list[pd.DataFrame]:
        if kind not in self._tables:
            self._tables[kind] = [read_source(kind, path) for path in self._files.get(kind, ())]
        return self._tables[kind]

    def column(self, kind: str, *names: str) -> pd.Series:
        """For each patient, the column of this kind that bears one of the names; NA where none does."""
        values = pd.Series(index=self.patients, dtype="str")
        for table in self.tables(kind):
            if name := find_column(table.columns, *names):
                stated = without_na(table[name]).dropna()
                values = values.fillna(stated[~stated.index.duplicated()].reindex(self.patients))
        return values

    def mutation(self, gene: str) -> pd.Series:
        """NA for a patient who was not sequenced."""
        sequenced: set[str] = set()
        mutated: set[str] = set()
        for path in self._files.get("mutations", ()):
            reply = json.loads(path.read_bytes())
            if reply["gene"] == gene:
                sequenced.update(reply["sequenced"])
                mutated.update(row["sampleId"] for row in reply["mutations"])
        for path, maf in zip(self._files.get("maf", ()), self.tables("maf"), strict=True):
            calls = maf[maf["Hugo_Symbol"] == gene]
            if calls.empty:
                raise InputError(f"{path} has no call in a gene '{gene}'. Use the gene's HUGO symbol.")
            sequenced.update(maf["Tumor_Sample_Barcode"])
            mutated.update(
                calls.loc[~calls["Variant_Classification"].isin(_HARMLESS), "Tumor_Sample_Barcode"]
            )
        status = dict.fromkeys(_tumour_patients(sequenced), WILD_TYPE)
        status |= dict.fromkeys(_tumour_patients(mutated), MUTATED)
        return pd.Series(status, dtype="str").reindex(self.patients)

    def site_names(self) -> dict[str, str]:
        """By code. The GDC's reply outranks its code table, which may be older."""
        names: dict[str, str] = {}
        for table in self.tables("site_codes"):
            names |= site_names_in(table)
        for cases in self.tables("cases"):
            names |= (
                cases.dropna(subset=["site_code", "site_name"]).set_index("site_code")["site_name"].to_dict()
            )
        return names


def _tumour_patients(samples: set[str]) -> set[str | None]:
    return {patient_of(sample) for sample in samples if not is_normal_tissue(sample)}


def read_source(kind: str, path: Path) -> pd.DataFrame:
    """A file of this kind, or an InputError that says why it is not one."""
    try:
        stamp = path.stat()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return _read_version(kind, path, stamp.st_size, stamp.st_mtime_ns)


@lru_cache(maxsize=8)
def _read_version(kind: str, path: Path, size: int, modified: int) -> pd.DataFrame:
    """Cached, since every cohort of a study reads the same pan-cancer tables."""
    if kind == "cases":
        return read_cases(path)
    if kind == "maf":
        return read_maf(path)
    if kind == "cbioportal" and path.suffix == ".json":
        rows = pd.DataFrame(
            json.loads(path.read_bytes()), columns=["patientId", "clinicalAttributeId", "value"]
        )
        wide = rows.astype("str").pivot(index="patientId", columns="clinicalAttributeId", values="value")
        return wide.apply(clean_cells)
    table = read_table(path)
    if kind in _MARKS and not find_column(table.columns, *_MARKS[kind]):
        raise InputError(
            f"{path} is not the {kind} table: it has no column '{_MARKS[kind][0]}'. "
            f"Give the right file or address as `{kind}` under `services`."
        )
    if kind == "site_codes":
        return table
    return table.set_axis(join_tables({str(path): table}, Columns()).rows["patient"].array)


def read_cases(path: Path) -> pd.DataFrame:
    """From the pages of a `/cases` reply."""
    cases = {hit["submitter_id"]: _case(hit) for hit in hits_of(json.loads(path.read_bytes()))}
    return pd.DataFrame.from_dict(cases, orient="index", dtype=object).astype("str").apply(clean_cells)


def _case(hit: dict[str, Any]) -> dict[str, Any]:
    person, site = hit.get("demographic") or {}, hit.get("tissue_source_site") or {}
    diagnosis = _primary_diagnosis(hit.get("diagnoses") or [])
    return {
        "site_code": site.get("code"),
        "site_name": site.get("name"),
        "sex": person.get("sex_at_birth") or person.get("gender"),
        "age": person.get("age_at_index"),
        "stage": diagnosis.get("ajcc_pathologic_stage"),
        "grade": diagnosis.get("tumor_grade"),
    }


def _primary_diagnosis(diagnoses: list[dict[str, Any]]) -> dict[str, Any]:
    """Empty where the record does not single one out."""
    flagged = [one for one in diagnoses if one.get("diagnosis_is_primary_disease") is True]
    classed = [one for one in diagnoses if str(one.get("classification_of_tumor")).lower() == "primary"]
    unmarked = [one for one in diagnoses if one.get("diagnosis_is_primary_disease") is None]
    candidates = flagged or classed or unmarked
    return candidates[0] if len(candidates) == 1 else {}


def read_maf(path: Path) -> pd.DataFrame:
    """Three of a MAF's columns, of which there can be over a hundred, for millions of rows."""
    try:
        return pd.read_csv(path, sep="\t", comment="#", usecols=_MAF_COLUMNS, dtype="str", na_filter=False)
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path} is not a MAF with {', '.join(_MAF_COLUMNS)}: {error}") from error
