"""`sitesig demo` and `sitesig init`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sitesig_dagster.cli.options import AsJson, Seed
from sitesig_dagster.cli.run import run_and_print


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the study.")] = Path("demo"),
    kind: Annotated[
        Literal["bias", "detection"], typer.Option(help="A site audit, or cancer detection across scanners.")
    ] = "bias",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Generate a study with a planted truth, and run it."""
    from sitesig.study.file import load_study
    from sitesig.synthetic.demo import write_demo
    from sitesig.synthetic.detection_demo import write_detection_demo
    from sitesig_dagster.cli.output import say

    say(f"Generating slides in {folder}")
    write = write_demo if kind == "bias" else write_detection_demo
    run_and_print(load_study(write(folder, seed=seed)), (), (), as_json=as_json)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write study.yaml.")],
    preset: Annotated[str, typer.Option(metavar="NAME", help="The study to start from.")] = "default",
) -> None:
    """Write a commented study file to start from."""
    from sitesig.study.presets import write_preset

    path = write_preset(folder, preset)
    print(f"Wrote {path}. Edit it, then run: sitesig run {path}")
