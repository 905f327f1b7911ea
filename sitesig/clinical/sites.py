"""Sites are institutions. TCGA gives one a code per project, and spells its name in several ways."""

import re
from collections.abc import Mapping

import pandas as pd

from sitesig.clinical.columns import find_column
from sitesig.clinical.values import text_key, tidy


def institution_key(name: str) -> str:
    return re.sub(r"\W+", " ", text_key(name)).strip()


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
