"""`sitesig predict`."""

from pathlib import Path
from typing import Annotated

import typer

from sitesig_dagster.cli.options import AsJson, StudyPath


def predict(
    study: StudyPath,
    slides: Annotated[list[Path] | None, typer.Argument(help="Slide files, or folders of them.")] = None,
    on: Annotated[
        str | None, typer.Option(metavar="COHORT", help="In place of slides: another cohort of the study.")
    ] = None,
    cohort: Annotated[str | None, typer.Option(metavar="NAME", help="Whose models to use.")] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this outcome. Repeatable.")
    ] = None,
    condition: Annotated[str | None, typer.Option(metavar="NAME", help="If not the study's first.")] = None,
    mpp: Annotated[
        float | None, typer.Option(min=0.01, help="µm per pixel, for slides that state none.")
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Outlines, matched by slide name.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write scores and heat maps.")] = Path(
        "sitesig-predictions"
    ),
    as_json: AsJson = False,
) -> None:
    """Apply a finished study's models to other slides, with a heat map for each."""
    import sitesig
    from sitesig.report.wording import decimal, some
    from sitesig_dagster.cli.output import print_json, print_table, progress_bars, say

    with progress_bars():
        result = sitesig.predict(
            study,
            slides or (),
            out=out,
            on=on,
            cohort=cohort,
            outcomes=outcome or (),
            condition=condition,
            mpp=mpp,
            regions=regions,
        )
    for reason, rows in result.scores.groupby("excluded_reason"):
        say(f"Warning: left out {some(list(rows['slide']))}: {reason}")
    scored = result.scores.dropna(subset="score")["slide"].nunique()
    if as_json:
        tables = {name: getattr(result, name).to_dict("records") for name in ("scores", "accuracy")}
        print_json({"folder": result.folder, **tables})
    elif scored:
        if len(result.accuracy):
            rows = [[name, n, decimal(auroc)] for name, n, auroc in result.accuracy.itertuples(index=False)]
            print_table(["outcome", "scored", "AUROC"], rows)
        print(f"Scored {scored:,} slide{'s' * (scored > 1)}: {result.folder / 'predictions.csv'}")
    if not scored:
        say("Error: no slide could be scored. Any earlier results are kept.")
        raise typer.Exit(1)
