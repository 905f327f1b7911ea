"""`sitesig audit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sitesig_dagster.cli.options import (
    AsJson,
    FoldCount,
    OutcomeColumn,
    PatientColumn,
    Seed,
    SiteColumn,
    TablePath,
    column,
    only,
)


def audit(
    table: TablePath,
    outcome: OutcomeColumn,
    features: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A table, a NumPy file, or a folder of per-slide HDF5 files."),
    ] = None,
    score: Annotated[str | None, column("Out-of-fold scores from standard folds.")] = None,
    score_preserved: Annotated[str | None, column("Out-of-fold scores from preserved-site folds.")] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that a high score means.")
    ] = None,
    patient: PatientColumn = None,
    site: SiteColumn = None,
    slide: Annotated[str | None, column("The column of slide names.")] = None,
    per_slide: Annotated[
        bool, typer.Option("--per-slide", help="The outcome may differ between a patient's slides.")
    ] = False,
    feature_columns: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="The features' columns, such as 'f_*'. Repeatable."),
    ] = None,
    subgroup: Annotated[list[str] | None, column("Also give error rates by this column. Repeatable.")] = None,
    corrections: Annotated[
        bool, typer.Option("--corrections", help="Also try ComBat and the other corrections.")
    ] = False,
    k: FoldCount = 3,
    min_site_size: Annotated[
        int, typer.Option(min=1, metavar="N", help="Smaller sites are not compared.")
    ] = 10,
    seed: Seed = 0,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the study and its report.")] = Path(
        "sitesig-audit"
    ),
    as_json: AsJson = False,
) -> None:
    """Give a verdict and a report for your own features or predictions."""
    import sitesig
    from sitesig.report.wording import decimal, some
    from sitesig_dagster.cli.output import print_json, print_table, progress_bars

    with progress_bars():
        result = sitesig.audit(
            table,
            only(outcome),
            features=features,
            score=score,
            score_preserved=score_preserved,
            positive=positive,
            patient=patient,
            site=site,
            slide=slide,
            per_slide=per_slide,
            feature_columns=feature_columns or (),
            subgroups=subgroup or (),
            corrections=corrections,
            k=k,
            min_site_size=min_site_size,
            seed=seed,
            out=out,
        )
    row = asdict(result)
    if as_json:
        print_json(row)
        return
    print(f"{result.outcome}: {result.verdict}\n{result.reason}\n")
    measures = {"standard folds": "standard", "unseen sites": "preserved", "within site": "within_site"}
    rows = [
        [name, *(decimal(row[f"auroc_{key}{end}"]) for end in ("", "_low", "_high"))]
        for name, key in measures.items()
    ]
    rows += [
        ["knowing only the site", decimal(result.auroc_site_only)],
        ["telling the site", decimal(result.site_auroc)],
    ]
    print_table([f"{result.n:,} scored", "AUROC", "95% from", "to"], rows)
    if result.feature_columns:
        print(f"\nColumns used as features ({len(result.feature_columns):,}): {some(result.feature_columns)}")
    for reason in dict.fromkeys(result.columns_left_out.values()):
        names = [name for name, why in result.columns_left_out.items() if why == reason]
        print(f"Not used ({reason}): {some(names)}")
    for name in result.unscored_classes:
        print(f"The class '{name}' is at too few sites to be scored.")
    for reason, count in result.left_out.items():
        print(f"Left out {count:,} {reason}")
    if result.corrections:
        shown = ("site_auroc", "auroc_within_site", "inflation", "robustness_index")
        ranked = [[one["correction"], *(decimal(one[name]) for name in shown)] for one in result.corrections]
        print()
        print_table(
            ["correction, best first", "telling the site", "within site", "inflation", "robustness"], ranked
        )
    print(f"Report: {result.report}")
