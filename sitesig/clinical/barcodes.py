"""TCGA barcodes: `TCGA-{site code}-{participant}-{sample type}{vial}-{portion}-{slide}`."""

import re

_PATIENT = re.compile(r"(?<![A-Z0-9])TCGA[-._]([A-Z0-9]{2})[-._]([A-Z0-9]{4})(?![A-Z0-9])", re.IGNORECASE)
_SAMPLE_TYPE = re.compile(_PATIENT.pattern + r"[-._](\d\d)(?!\d)", re.IGNORECASE)
_DIAGNOSTIC = re.compile(_SAMPLE_TYPE.pattern + r"[A-Z]-\d\d-DX", re.IGNORECASE)
_FIRST_NORMAL_SAMPLE_TYPE = 10


def patient_of(name: str) -> str | None:
    """The patient's barcode in a barcode or a slide's file name. R writes the hyphens as dots."""
    found = _PATIENT.search(name)
    return f"TCGA-{found[1]}-{found[2]}".upper() if found else None


def site_code_of(name: str) -> str | None:
    """The tissue source site code, which stands for one institution within one project."""
    found = _PATIENT.search(name)
    return found[1].upper() if found else None


def is_normal_tissue(name: str) -> bool:
    """Whether the barcode names a normal or control sample."""
    found = _SAMPLE_TYPE.search(name)
    return found is not None and int(found[3]) >= _FIRST_NORMAL_SAMPLE_TYPE


def is_diagnostic_slide(name: str) -> bool:
    """Whether the barcode names a diagnostic slide, as against a frozen section."""
    return _DIAGNOSTIC.search(name) is not None
