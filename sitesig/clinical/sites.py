"""Sites are institutions. TCGA gives one a code per project, and spells its name in several ways."""

import re
from collections.abc import Mapping

import pandas as pd

from sitesig.clinical.columns import find_column
from sitesig.clinical.values import text_key, tidy

# Beyond case and punctuation. Hospitals that sent tissue through one broker ("BLN - Baylor") stay apart.
_SAME_INSTITUTION = (
    ("BC Cancer Agency", "British Columbia Cancer Agency"),
    ("Brigham and Women's Hospital", "Brigham and Women's Hospital Division of Thoracic Surgery"),
    ("Christiana Care", "Christiana Healthcare"),
    ("Cleveland Clinic", "Cleveland Clinic Foundation"),
    ("Duke", "Duke University"),
    ("Emory University", "Emory University - Winship Cancer Inst."),
    ("Fondazione-Besta", "Milan - Italy, Fondazione IRCCS Instituto Neuroligico C. Besta"),
    ("Fox Chase", "Fox Chase Cancer Center"),
    ("Greenville Health System", "Greenville Health Systems"),
    ("Gundersen Lutheran", "Gundersen Lutheran Health System"),
    ("Hartford", "Hartford Hospital"),
    ("International Genomics Consortium", "International Genomics Conosrtium"),
    ("Mayo", "Mayo Clinic", "Mayo Clinic - Rochester"),
    ("MD Anderson", "MD Anderson Cancer Center", "University of Texas MD Anderson Cancer Center"),
    ("MSKCC", "Memorial Sloan Kettering", "Memorial Sloan Kettering Cancer Center"),
    ("Ohio State University", "The Ohio State University"),
    ("Ontario Institute for Cancer Research", "Ontario Institute for Cancer Research (OICR)"),
    ("Roswell", "Roswell Park"),
    ("St. Joseph's Hospital (AZ)", "St. Joseph's Hospital Arizona"),
    ("Thoraxklinik", "Thoraxklinik at University Hospital Heidelberg"),
    ("UCSF", "University of California San Francisco"),
    ("UNC", "University of North Carolina"),
    ("University Health Network", "University Health Network, Toronto"),
    ("University of Colorado Denver", "St. University of Colorado Denver"),
    ("University of Kansas", "University of Kansas Medical Center"),
    ("University of Michigan", "Michigan University"),
    ("Vanderbilt", "Vanderbilt University"),
    ("Washington University", "Washington University - St. Louis"),
    ("Yale", "Yale University"),
)


def _letters(name: str) -> str:
    return re.sub(r"\W+", "", text_key(name))


_USUAL_NAME = {_letters(name): names[0] for names in _SAME_INSTITUTION for name in names}


def institution_key(name: str) -> str:
    return _letters(_USUAL_NAME.get(_letters(name), name))


def institutions(names: Mapping[str, str]) -> dict[str, str]:
    """Each code's institution under one spelling, from each code's name as the GDC writes it."""
    first: dict[str, str] = {}
    by_name = sorted(names.items(), key=lambda item: item[1])
    return {code: first.setdefault(institution_key(name), tidy(name)) for code, name in by_name}


def site_names_in(table: pd.DataFrame) -> dict[str, str]:
    """Names by code if this is the GDC's table of tissue source site codes, else nothing."""
    code, name = find_column(table.columns, "TSS Code"), find_column(table.columns, "Source Site")
    if code is None or name is None:
        return {}
    rows = table[[code, name]].dropna()
    return dict(zip(rows[code].str.zfill(2), rows[name], strict=True))
