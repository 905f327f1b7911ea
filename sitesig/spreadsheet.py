"""Tables for people to open in a spreadsheet."""

from pathlib import Path
from typing import TYPE_CHECKING

from sitesig.atomic import replacing

if TYPE_CHECKING:
    import pandas as pd


def csv_text(frame: "pd.DataFrame") -> str:
    """CSV in which no cell is a formula to a spreadsheet: one that would be starts with an apostrophe."""
    return frame.replace(r"^(?=[=+@\t\r]|-(?![\d.]*$))", "'", regex=True).to_csv(
        index=False, lineterminator="\n"
    )


def write_csv(path: Path, frame: "pd.DataFrame") -> None:
    with replacing(path) as temporary:
        temporary.write_text(csv_text(frame), encoding="utf-8")
