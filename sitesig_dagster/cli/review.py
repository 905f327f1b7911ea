"""`sitesig lineage`, `export`, `verify` and `clean`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from sitesig.errors import InputError
from sitesig_dagster.cli.options import AsJson, StudyPath

Place = Annotated[
    Path, typer.Argument(metavar="STUDY_OR_BUNDLE", help="A study, a lake's folder or a bundle.")
]
_MOST_FAILURES, _MOST_SLIDES = 20, 5


def lineage(
    place: Place,
    asset: Annotated[
        str | None, typer.Argument(metavar="[ASSET]", help="An asset or table; else the report.")
    ] = None,
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="Only this cohort.")] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="NAME", help="List the models that saw this patient.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Walk from a result to the files and releases behind it."""
    from sitesig.review.trace import trace_asset, trace_patient
    from sitesig_dagster.cli.output import print_json

    if patient and asset:
        raise InputError("Give an asset or --patient, but not both.")
    found = trace_patient(place, patient, cohort) if patient else trace_asset(place, asset, cohort)
    (print_json if as_json else _print_roles if patient else _print_steps)(found)


def _print_roles(found: dict[str, Any]) -> None:
    from sitesig_dagster.cli.output import print_table

    columns = ["cohort", "asset", "what", "scheme", "fold", "role", "record"]
    print_table(columns, [[model[name] for name in columns] for model in found["models"]])
    roles = Counter(model["role"] for model in found["models"])
    print(f"\n{roles['trained']} models were trained on this patient, and {roles['tested']} tested on them.")
    print("Corrections and the planted signature's heads are not stored, so they are not listed.")
    for row in found["exclusions"]:
        outcome = row["outcome"] if isinstance(row["outcome"], str) else "every outcome"
        print(f"{row['cohort']}: left out of {outcome}: {row['reason']}")


def _print_steps(found: dict[str, Any]) -> None:
    from sitesig_dagster.cli.output import print_table

    rows = [
        [
            one["cohort"],
            one["asset"],
            ", ".join(one["made_from"]),
            one["pieces"],
            one["finished"],
            one["manifest"],
        ]
        for one in found["steps"]
    ]
    print_table(["cohort", "asset", "made from", "pieces", "finished", "manifest"], rows)
    seen, shown = Counter[tuple[str, str]](), []
    for source in found["sources"]:
        seen[source["cohort"], source["kind"]] += 1
        if (
            source["kind"] not in ("slide", "outline")
            or seen[source["cohort"], source["kind"]] <= _MOST_SLIDES
        ):
            shown.append(list(source.values()))
    if shown:
        print()
        print_table(["cohort", "kind", "source", "checksum", "release", "fetched"], shown)
    if more := len(found["sources"]) - len(shown):
        print(f"and {more:,} more slides and outlines, which --json lists.")


def export(
    study: StudyPath,
    out: Annotated[Path, typer.Argument(metavar="OUT.zip", help="The bundle to write.")],
    keep_names: Annotated[
        bool, typer.Option("--keep-names", help="Leave patient and slide names as they are.")
    ] = False,
    key: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write names and pseudonyms here, to keep.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the report, tables and lineage as one bundle for reviewers, without slides or tiles."""
    import sitesig
    from sitesig_dagster.cli.output import print_json, progress_bars

    with progress_bars():
        path = sitesig.export(study, out, keep_names=keep_names, key=key)
    if as_json:
        print_json({"bundle": path, "bytes": path.stat().st_size})
    else:
        names = "as they were" if keep_names else "replaced, except TCGA barcodes; site names are not"
        print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB). Patient and slide names are {names}.")


def verify(
    place: Place,
    report: Annotated[
        str | None, typer.Option(metavar="NAME", help="An earlier report, by its file's name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check checksums, lineage, folds and training sets, and compute the reported figures again."""
    import sitesig
    from sitesig_dagster.cli.output import print_json, progress_bars

    with progress_bars():
        result = sitesig.verify(place, report=report)
    if as_json:
        print_json({"passed": result.passed, **vars(result)})
    else:
        more = [f"and {len(result.failures) - _MOST_FAILURES:,} more"] * (
            len(result.failures) > _MOST_FAILURES
        )
        failures = result.failures[:_MOST_FAILURES] + more
        for heading, lines in {
            "Checked": result.checked,
            "Not checked": result.not_checked,
            "Could not finish": result.unfinished,
            "Failed": failures,
        }.items():
            print(*([f"{heading}:"] if lines else []), *(f"  - {line}" for line in lines), sep="\n")
        print(
            "Passed."
            if result.passed
            else "Verification failed."
            if failures
            else "Verification is incomplete."
        )
    if not result.passed:
        raise typer.Exit(1)


def clean(
    study: StudyPath,
    keep_reports: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only the latest N; else all.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove what is listed.")] = False,
    as_json: AsJson = False,
) -> None:
    """List, and on request remove, what no kept report rests on."""
    from rich.filesize import decimal as in_words

    from sitesig.review.clean import clean as clean_lake
    from sitesig_dagster.cli.output import print_json, print_table

    found = clean_lake(study, keep_reports=keep_reports, remove=remove)
    total, folders = sum(found.sizes.values()), dict[Path, list[int]]()
    if as_json:
        print_json(
            {
                "removed": remove,
                "bytes": total,
                "reports_kept": found.reports_kept,
                "files": list(found.sizes),
            }
        )
        return
    for file, size in found.sizes.items():
        folders.setdefault(file.parent.relative_to(found.lake), []).append(size)
    if folders:
        print_table(
            ["folder", "files", "size"],
            [[name, len(sizes), in_words(sum(sizes))] for name, sizes in folders.items()],
        )
    print(f"Reports: {found.reports_kept} kept, {found.reports_dropped} not kept.")
    if not folders:
        print("There is nothing to remove. --keep-reports N lets go of earlier reports.")
    else:
        print(f"Removed {in_words(total)}." if remove else f"Add --remove to free {in_words(total)}.")
