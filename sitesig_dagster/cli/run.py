"""`sitesig run`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sitesig_dagster.cli.options import AsJson, StudyPath

if TYPE_CHECKING:
    from sitesig.study.file import Study


def run(
    study: StudyPath,
    select: Annotated[
        list[str] | None, typer.Option(metavar="ASSET", help="Only this asset and what it needs. Repeatable.")
    ] = None,
    cohort: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this cohort. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what is out of date, and compute nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Compute whatever the study is missing, and print its verdicts."""
    from sitesig.study.file import load_study

    (_preview if dry_run else run_and_print)(load_study(study), select or (), cohort or (), as_json=as_json)


def run_and_print(study: "Study", assets: Sequence[str], cohorts: Sequence[str], *, as_json: bool) -> None:
    from sitesig.pipeline.headlines import site_findings, warnings_of
    from sitesig.pipeline.report import current_report
    from sitesig_dagster.cli.output import print_json, progress_bars, say
    from sitesig_dagster.outcome import run_if_needed

    with progress_bars():
        outcome = run_if_needed(study, assets=assets, cohorts=cohorts)
    report: Path | None = None
    verdicts: list[dict[str, Any]] = []
    if "bias_report" in outcome.materialised:
        report, verdicts = current_report(study)
    for warning in [*warnings_of(study), *outcome.warnings]:
        say(f"Warning: {warning}")
    if as_json:
        print_json(
            {"report": report, "computed": outcome.computed, "reused": outcome.reused, "verdicts": verdicts}
        )
    elif verdicts or not outcome.failures:
        _print_verdicts(verdicts)
        for line in site_findings(study):
            print(line)
        print(f"Computed {outcome.computed} pieces of work and reused {outcome.reused}.")
        if report:
            print(f"Report: {report}")
    for failure in outcome.failures:
        say(f"Error: {failure}")
    if outcome.failures:
        raise typer.Exit(max(outcome.failures.values()))


def _print_verdicts(verdicts: list[dict[str, Any]]) -> None:
    from sitesig.report.wording import decimal
    from sitesig_dagster.cli.output import print_table

    if not verdicts:
        return
    figures = ("auroc_standard", "auroc_preserved", "auroc_within_site")
    print_table(
        ["cohort", "outcome", "standard AUROC", "unseen sites", "within site", "verdict"],
        [
            [row["cohort"], row["outcome"], *(decimal(row[name]) for name in figures), row["verdict"]]
            for row in verdicts
        ],
    )
    for row in verdicts:
        if row["verdict"] == "not_assessable":
            print(f"{row['cohort']}, {row['outcome']}: {row['reason']}")
    print()


def _preview(study: "Study", assets: Sequence[str], cohorts: Sequence[str], *, as_json: bool) -> None:
    from sitesig.pipeline.estimate import estimate_training
    from sitesig.pipeline.graph import select_assets, select_cohorts
    from sitesig.pipeline.preview import preview_study
    from sitesig.report.wording import duration
    from sitesig_dagster.cli.output import print_json, print_table, progress_bars

    with progress_bars():
        chosen, names = select_assets(study, assets), select_cohorts(study, cohorts)
        rows = preview_study(study, assets=assets, cohorts=cohorts)
        training = estimate_training(study, names) if "model_checkpoints" in chosen else None
    if as_json:
        print_json({"report": None, "computed": 0, "reused": 0, "outdated": rows, "fine_tuning": training})
    elif rows:
        print_table(["cohort", "asset", "out of date because"], [list(row.values()) for row in rows])
    else:
        print("Everything is up to date.")
    if training and not as_json:
        print(
            f"\n{'Up to ' * training.upper_bound}{training.models:,} networks to fine-tune: about "
            f"{duration(training.hours)} at {training.tiles_per_second:,.1f} tiles/s, as timed just now "
            f"on this {training.device}."
        )
        if training.upper_bound:
            print(
                "That assumes full slides and even classes. It is closer once `tile_embeddings` is current."
            )
