"""Finding a column by the user's name for it, or by the names that published tables use."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# In order of preference: Biotab's `patient_id` is part of a barcode, and the GDC's `case_id` a UUID.
PATIENT_NAMES = (
    "patient",
    "bcr_patient_barcode",
    "patient_id",
    "cases.submitter_id",
    "case_submitter_id",
    "submitter_id",
    "TCGA Participant Barcode",
    "case_id",
    "case",
    "subject_id",
    "subject",
    "participant_id",
)
SITE_NAMES = (
    "site",
    "site_id",
    "tissue_source_site",
    "institution",
    "center",
    "centre",
    "hospital",
    "data_provider",
)
SLIDE_NAMES = ("slide", "slide_id", "slide_name", "filename", "file")
MPP_NAMES = ("mpp",)
# These name a patient only when they hold TCGA barcodes.
BARCODE_NAMES = (*SLIDE_NAMES, "sample", "sample_id", "Tumor_Sample_Barcode", "barcode")


def column_key(name: str) -> str:
    """Equal for `ER status`, `er_status` and R's `ER.status`."""
    return re.sub(r"[\s_.]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column that bears the first of these names, spelt exactly if there is a choice."""
    present = list(columns)
    by_key = {column_key(column): column for column in reversed(present)}
    for name in names:
        if name in present:
            return name
        if column_key(name) in by_key:
            return by_key[column_key(name)]
    return None


def unit_of(rows: "pd.DataFrame") -> str:
    """The column that identifies what an outcome labels: its slides if it has any, or else its patients."""
    return "slide" if rows["slide"].notna().any() else "patient"
