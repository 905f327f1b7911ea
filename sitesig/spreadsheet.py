"""Tables for people to open in a spreadsheet."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def csv_text(frame: "pd.DataFrame") -> str:
    """CSV in which no cell is a formula to a spreadsheet: one that would be starts with an apostrophe."""
    return frame.replace(r"^(?=[=+@\t\r]|-(?![\d.]*$))", "'", regex=True).to_csv(
        index=False, lineterminator="\n"
    )
