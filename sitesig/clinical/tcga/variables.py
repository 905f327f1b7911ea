"""The outcomes of Howard et al. 2021 by name, each defined once. docs/tcga.md says the same in words."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from sitesig.clinical.columns import column_key
from sitesig.clinical.settings import Outcome, Survival
from sitesig.clinical.tcga.readers import MUTATED, WILD_TYPE, Sources
from sitesig.clinical.values import numbers
from sitesig.errors import InputError
from sitesig.settings import suggest

PFS_3Y = "pfs_3y"
_THREE_YEAR_PFS = Survival(time="PFI.time", event="PFI", horizon=3 * 365.25)
_GENE = r"[A-Z][A-Z0-9]*(?:orf\d+)?(?:-[A-Z0-9]+)?"
_CDR_ENDPOINTS = ("OS", "DSS", "DFI", "PFI")
# Outside these, a height or weight was entered in other units.
_PLAUSIBLE_BMI = (10, 100)


@dataclass(frozen=True)
class Variable:
    kinds: tuple[str, ...]  # the sources that it reads
    values: Callable[[Sources], pd.Series]
    genes: tuple[str, ...] = ()
    bins: tuple[float, ...] | None = None
    why_missing: str = "no value"


def _matching(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.str.extract(pattern, flags=re.IGNORECASE, expand=False)


def _clinical(sources: Sources, gdc_field: str, cdr_column: str, pattern: str) -> pd.Series:
    """The GDC's current value, or else the one curated for TCGA-CDR."""
    current = _matching(sources.column("cases", gdc_field), pattern)
    return current.fillna(_matching(sources.column("cdr", cdr_column), pattern))


def _test_result(sources: Sources, column: str) -> pd.Series:
    return _matching(sources.column("biotab", column), "^(positive|negative)$").str.lower()


def _age(sources: Sources) -> pd.Series:
    return _clinical(sources, "age", "age_at_initial_pathologic_diagnosis", r"^(\d+)")


def _sex(sources: Sources) -> pd.Series:
    return _clinical(sources, "sex", "gender", "^(female|male)$").str.lower()


def _stage(sources: Sources) -> pd.Series:
    pattern = r"^stage (IV|I{1,3})(?:[A-C]\d?)?$"
    return _clinical(sources, "stage", "ajcc_pathologic_tumor_stage", pattern).str.upper()


def _grade(sources: Sources) -> pd.Series:
    return _clinical(sources, "grade", "histological_grade", "^(G[1-4]|low grade|high grade)$")


def _ancestry(sources: Sources) -> pd.Series:
    return _matching(sources.column("ancestry", "consensus_ancestry"), "^(afr|amr|eas|eur|sas)(?:_admix)?$")


def _bmi(sources: Sources) -> pd.Series:
    weight = numbers(sources.column("biotab", "weight_kg_at_diagnosis", "weight"), "Biotab's weight")
    height = numbers(sources.column("biotab", "height_cm_at_diagnosis", "height"), "Biotab's height")
    bmi = weight / (height / 100) ** 2
    return bmi.where(bmi.between(*_PLAUSIBLE_BMI)).map("{:.6f}".format, na_action="ignore").astype("str")


def _histology(sources: Sources) -> pd.Series:
    cancer, kind = sources.column("cdr", "type"), sources.column("cdr", "histological_type")
    breast = _matching(kind, "^infiltrating (ductal|lobular) carcinoma$").str.lower()
    colorectal = _matching(kind, "(mucinous)").str.lower().fillna("not mucinous").where(kind.notna())
    return kind.mask(cancer == "BRCA", breast).mask(cancer.isin(["COAD", "READ"]), colorectal)


def _subsite(sources: Sources) -> pd.Series:
    organ = _matching(sources.column("cdr", "histological_type"), "^(colon|rectal) ")
    return organ.str.lower().replace("rectal", "rectum")


def _her2(sources: Sources) -> pd.Series:
    return _test_result(sources, "her2_fish_status").fillna(_test_result(sources, "her2_status_by_ihc"))


def _pam50(sources: Sources) -> pd.Series:
    return _matching(sources.column("cbioportal", "SUBTYPE"), "^BRCA_(.+)$")


def _hpv(sources: Sources) -> pd.Series:
    sign = _matching(sources.column("cbioportal", "SUBTYPE"), "_HPV([-+])$")
    status = sign.replace({"+": "positive", "-": "negative"})
    return status.fillna(_test_result(sources, "hpv_status_ish")).fillna(
        _test_result(sources, "hpv_status_p16")
    )


def _msi(sources: Sources) -> pd.Series:
    status = _matching(sources.column("deephistology", "MSIStatus"), "^(MSI-H|MSI-L|MSS)$")
    return status.replace(["MSI-L", "MSS"], "MSS or MSI-L")


def _immune_subtype(sources: Sources) -> pd.Series:
    return _matching(
        sources.column("immune", "Immune Subtype", "Subtype_Immune_Model_Based"), r"\b(C[1-6])\b"
    )


def _any_mutation(*genes: str) -> Variable:
    def values(sources: Sources) -> pd.Series:
        calls = pd.concat([sources.mutation(gene) for gene in genes], axis=1)
        status = pd.Series(WILD_TYPE, sources.patients, dtype="str").where(calls.notna().all(axis=1))
        return status.mask(calls.eq(MUTATED).any(axis=1), MUTATED)

    return Variable(("mutations",), values, genes=genes, why_missing="not sequenced")


def _driver_mutation(gene: str) -> Variable:
    def values(sources: Sources) -> pd.Series:
        name = f"{gene.replace('-', '_')}_driver"
        calls = [c for table in sources.tables("deephistology") for c in table if c.endswith("_driver")]
        if name not in calls:
            raise InputError(
                f"DeepHistology has no driver calls for {gene} in this cancer. For any mutation, write "
                f"`{gene}`. {suggest(name, calls)}"
            )
        return sources.column("deephistology", name).replace({"DRIVER": "driver", "NODRIVER": "no driver"})

    return Variable(("deephistology",), values, why_missing="not sequenced")


def _published_column(name: str) -> Variable:
    def values(sources: Sources) -> pd.Series:
        for kind in ("cdr", "biotab"):
            if any(column_key(name) in map(column_key, table) for table in sources.tables(kind)):
                return sources.column(kind, name)
        columns = [c for kind in ("cdr", "biotab") for table in sources.tables(kind) for c in table]
        raise InputError(
            f"'{name}' is not a named outcome, a gene in capitals, or a column of TCGA-CDR, Biotab or the "
            f"cohort's tables. {suggest(name, [*NAMED, PFS_3Y, *columns])}"
        )

    return Variable(("cdr",) if name.split(".")[0] in _CDR_ENDPOINTS else ("cdr", "biotab"), values)


_UNCLEAR = "no positive or negative result"
NAMED = {
    "age": Variable(("cdr",), _age, bins=(40, 60)),
    "sex": Variable(("cdr",), _sex),
    "ancestry": Variable(("ancestry",), _ancestry, why_missing="no call of one ancestry"),
    "bmi": Variable(("biotab",), _bmi, bins=(25,), why_missing="no plausible height and weight"),
    "stage": Variable(("cdr",), _stage, why_missing="no stage from I to IV"),
    "grade": Variable(("cdr",), _grade, why_missing="no grade"),
    "histology": Variable(("cdr",), _histology, why_missing="no histology among those compared"),
    "subsite": Variable(("cdr",), _subsite),
    "er_status": Variable(("biotab",), lambda s: _test_result(s, "er_status_by_ihc"), why_missing=_UNCLEAR),
    "pr_status": Variable(("biotab",), lambda s: _test_result(s, "pr_status_by_ihc"), why_missing=_UNCLEAR),
    "her2_status": Variable(("biotab",), _her2, why_missing=_UNCLEAR),
    "pam50": Variable(("cbioportal",), _pam50),
    "hpv_status": Variable(("cbioportal", "biotab"), _hpv, why_missing=_UNCLEAR),
    "msi_status": Variable(("deephistology",), _msi),
    "immune_subtype": Variable(("immune",), _immune_subtype),
    "brca_mutation": _any_mutation("BRCA1", "BRCA2"),
}
# `ER` and `MSI` look like genes, but nobody means them so.
_BY_KEY = {column_key(short): NAMED[name] for name in NAMED for short in (name, name.removesuffix("_status"))}


def variable_named(name: str) -> Variable:
    if named := _BY_KEY.get(column_key(name)):
        return named
    if driver := re.fullmatch(f"({_GENE})_driver", name):
        return _driver_mutation(driver[1])
    if re.fullmatch(_GENE, name) and name not in _CDR_ENDPOINTS:
        return _any_mutation(name)
    return _published_column(name)


def with_defaults(outcome: Outcome) -> Outcome:
    """The named outcome's horizon or bins, where the user has defined none."""
    if outcome.survival or outcome.bins:
        return outcome
    (name,) = outcome.source_columns
    if column_key(name) == column_key(PFS_3Y):
        return outcome.model_copy(update={"column": None, "survival": _THREE_YEAR_PFS})
    return outcome.model_copy(update={"bins": variable_named(name).bins})
