"""Small pictures of a typical slide and tile from each of a cohort's largest sites."""

import io

import numpy as np
import pandas as pd

from sitesig.lake.fingerprint import Work, digest_rows, digest_value
from sitesig.lake.records import StoredFile
from sitesig.lake.store import Draft
from sitesig.lake.tables.slides import SLIDES, TILE_FILES
from sitesig.lineage.brief import Example
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.stains import conditions_by_site, example_tiles

_MOST_SITES = 12
_TILE_PIXELS, _THUMBNAIL_PIXELS = 128, 256


def draw_examples(scope: Scope) -> list[Example]:
    slides = _typical_slides(scope)
    if slides.empty:
        return []

    def make(draft: Draft) -> None:
        from PIL import Image

        from sitesig.report.canvas import as_jpeg

        shown: list[dict[str, str | None]] = []
        for slide in slides.itertuples():
            thumbnail = np.asarray(Image.open(io.BytesIO(scope.lake.path(slide.thumbnail).read_bytes())))
            tiles = example_tiles(scope, StoredFile(path=slide.file, sha256=slide.sha256))
            for condition, rgb in [(None, thumbnail), *tiles.items()]:
                name = f"{len(shown)}.jpg"
                draft.file(name).write_bytes(
                    as_jpeg(rgb, _TILE_PIXELS if condition else _THUMBNAIL_PIXELS).content
                )
                shown.append({"site": slide.site, "slide": slide.slide, "condition": condition, "file": name})
        draft.facts = {"shown": shown}

    inputs = {
        "slides": digest_rows(slides),
        "conditions": digest_value(conditions_by_site(scope, slides["site"])),
    }
    record = scope.once(Work("draw_examples", 1, inputs), make)
    return [Example(**one | {"file": record.files[one["file"]].path}) for one in record.facts["shown"]]


def _typical_slides(scope: Scope) -> pd.DataFrame:
    """From each site, the slide of median yield."""
    kept = scope.frame(TILE_FILES).merge(scope.frame(SLIDES)[["slide", "thumbnail"]], on="slide")
    by_site = kept.sort_values(["site", "tiles", "slide"]).groupby("site")
    middle = by_site.cumcount() == by_site["slide"].transform("size") // 2
    largest = by_site.size().nlargest(_MOST_SITES).index
    return kept[middle.sort_index() & kept["site"].isin(largest)].sort_values("site")
