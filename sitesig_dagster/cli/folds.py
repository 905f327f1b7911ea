"""`sitesig folds`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sitesig.errors import InputError
from sitesig_dagster.cli.options import (
    AsJson,
    FoldCount,
    OutcomeColumn,
    PatientColumn,
    Seed,
    SiteColumn,
    TablePath,
    only,
)

_HEADER = "patient,site,fold,standard_fold"


class Solver(StrEnum):
    branch_and_bound = "branch_and_bound"
    cvxpy = "cvxpy"


def folds(
    table: TablePath,
    outcome: OutcomeColumn,
    k: FoldCount = 3,
    patient: PatientColumn = None,
    site: SiteColumn = None,
    solver: Annotated[
        Solver, typer.Option(help="cvxpy is the paper's formulation.")
    ] = Solver.branch_and_bound,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write the folds here, not to standard output.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Split patients into folds that keep each site whole and balance the outcome."""
    from sitesig.clinical.cohort import assemble_cohort
    from sitesig.clinical.settings import Columns, Outcome
    from sitesig.folds.plan import plan_folds, with_folds
    from sitesig.spreadsheet import csv_text, write_csv
    from sitesig_dagster.cli.output import print_json, say

    if out and out.exists() and table.exists() and out.samefile(table):
        raise InputError(f"{out} is the table itself. Give --out a file name of its own.")
    if out and out.exists() and not _is_replaceable(out):
        raise InputError(f"{out} exists, and does not hold earlier folds. Give --out another name.")
    columns = Columns(patient=patient, site=site)
    cohort = assemble_cohort(
        [table], columns=columns, outcomes=[Outcome(name=only(outcome))], slide_outcomes=()
    )
    units = cohort.labels.merge(cohort.patients, on="patient")
    plan = plan_folds(units, k, seed, solver=solver.value)
    if plan.reason:
        raise InputError(f"{table} cannot be split by '{only(outcome)}'. {plan.reason}")
    rows = with_folds(units, plan).rename(columns={"preserved_fold": "fold"})[_HEADER.split(",")]

    if out:
        write_csv(out, rows)
    left_out = cohort.exclusions["reason"].value_counts().to_dict()
    if as_json:
        figures = {name: value for name, value in vars(plan).items() if name not in ("assignments", "reason")}
        print_json({**figures, "patients": len(rows), "left_out": left_out, "folds": rows.to_dict("records")})
        return
    if not out:
        sys.stdout.write(csv_text(rows))
    proof = "proved optimal" if plan.proved_optimal else f"within {plan.gap} of optimal"
    say(f"{len(rows):,} patients from {rows['site'].nunique()} sites, in {k} folds.")
    say(f"Objective {plan.objective}, {proof}; patients out of balance: at most {plan.largest_deviation}.")
    for name in plan.unscored_classes:
        say(f"The class '{name}' is at too few sites to be in every fold.")
    for reason, count in left_out.items():
        say(f"Left out {count:,}: {reason}.")


def _is_replaceable(out: Path) -> bool:
    if not out.is_file():
        return False
    with out.open("rb") as file:
        return file.readline(len(_HEADER) + 1) in (b"", f"{_HEADER}\n".encode())
