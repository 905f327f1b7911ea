"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
