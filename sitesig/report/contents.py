"""What a report is made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sitesig.lake.tables.models import GIVEN_SCORES, SLIDE_EMBEDDINGS, USER_FEATURES
from sitesig.lake.tables.results import SIMULATION_SCORES
from sitesig.lake.tables.slides import TILES
from sitesig.lineage.dossier import Dossier
from sitesig.report.canvas import Picture

_NOT_SHOWN = (TILES, SLIDE_EMBEDDINGS, USER_FEATURES, GIVEN_SCORES, SIMULATION_SCORES)
_BLANK = Picture(b"", "image/png")


@dataclass(frozen=True)
class Results:
    """The tables of one cohort, or those that span the study."""

    tables: Mapping[str, pd.DataFrame]
    read: Callable[[str], bytes]  # a file, by its path within the lake
    drawn: bool  # without pictures, the page has the same words and needs no file but the tables

    @classmethod
    def of(cls, dossier: Dossier, cohort: str | None, *, drawn: bool) -> "Results":
        shown = [table for table in dossier.tables(cohort) if table not in _NOT_SHOWN]
        return cls({table.name: dossier.frame(table, cohort) for table in shown}, dossier.read, drawn)

    def table(self, name: str) -> pd.DataFrame:
        """A table that a study may not have asked for."""
        return self.tables.get(name, pd.DataFrame())

    def draw(self, draw: Callable[..., Picture], rows: Any, *more: Any) -> Picture | None:
        """None if there are no rows to draw."""
        return (draw(rows, *more) if self.drawn else _BLANK) if len(rows) else None

    def jpeg(self, path: str) -> Picture:
        return Picture(self.read(path), "image/jpeg") if self.drawn else _BLANK
