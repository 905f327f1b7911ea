"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sitesig.errors import InputError

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def column(meaning: str) -> Any:
    return typer.Option(metavar="COL", help=meaning, callback=_not_blank)


def _not_blank(given: str | list[str] | None) -> str | list[str] | None:
    if isinstance(given, str) and not given.strip():
        raise typer.BadParameter("it needs a column's name")
    return given


def only(outcomes: list[str]) -> str:
    """An option that is given twice would otherwise keep its last value in silence."""
    if len(outcomes) > 1 or not outcomes[0].strip():
        raise InputError(
            "Give one --outcome. A study takes several, and PreservedSiteKFold balances several at once."
        )
    return outcomes[0]


TablePath = Annotated[
    Path, typer.Argument(metavar="TABLE", help="CSV, TSV or Excel, with patients and sites.")
]
OutcomeColumn = Annotated[list[str], column("The outcome's column.")]
PatientColumn = Annotated[str | None, column("The column of patients, if it is not `patient`.")]
SiteColumn = Annotated[str | None, column("The column of sites, if it is not `site` or in a TCGA barcode.")]
FoldCount = Annotated[int, typer.Option("-k", min=2, max=20, metavar="N", help="The number of folds.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The seed of all that is random.")]
