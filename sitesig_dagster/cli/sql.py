"""`sitesig sql`."""

from typing import Annotated

import typer

from sitesig_dagster.cli.options import AsJson, StudyPath


def sql(
    study: StudyPath,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL, such as 'SHOW TABLES'.")],
    as_json: AsJson = False,
) -> None:
    """Query the study's results."""
    from sitesig.lake.query import query_catalog
    from sitesig.study.file import load_study
    from sitesig_dagster.cli.output import print_json, print_table, say

    lake = load_study(study).open_lake()
    columns, rows = query_catalog(lake, query)
    for cohort, reason in query_catalog(lake, "FROM cohort_status WHERE missing_reason IS NOT NULL")[1]:
        say(f"Warning: the cohort {cohort} is incomplete: {reason}.")
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_table(columns, rows)
