"""The step that identifies each slide and outline by its content."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from sitesig.lake.fingerprint import digest_value
from sitesig.lake.records import Record
from sitesig.lake.schema import rows_of
from sitesig.lake.store import Lake
from sitesig.lake.tables.clinical import PATIENT_SLIDES, SLIDE_SOURCES
from sitesig.lake.tables.slides import SLIDE_MANIFEST
from sitesig.parallel import stream_map
from sitesig.pipeline.scope import Scope
from sitesig.slides.files import find_regions, slide_name, slide_parts

NO_OUTLINE = "the regions folder has no outline of this name"


def digest_slide(lake: Lake, path: Path) -> str:
    digests = [lake.digest(part) for part in slide_parts(path)]
    return digests[0] if len(digests) == 1 else digest_value(digests)


def unreadable(error: OSError, lake: Lake) -> str:
    """The reason to leave out a slide that the system will not read. The lake's own faults stop the run."""
    if error.filename is None or lake.root in Path(error.filename).parents:
        raise error
    return f"the file could not be read ({error.strerror}); it is tried again on the next run"


def identify_slides(scope: Scope) -> Record:
    study, cohort = scope.study, scope.cohort
    slides = scope.frame(PATIENT_SLIDES).merge(scope.frame(SLIDE_SOURCES), on="source", how="left")
    rows = rows_of(slides) if cohort.has_slides else []
    outlines = (
        find_regions(study.existing(cohort.regions, "regions", folder=True)) if cohort.regions else None
    )

    def identify(row: dict[str, Any]) -> dict[str, Any]:
        if row["excluded_reason"]:
            return row
        path = study.locate(row["source"])
        try:
            if row["gdc_id"]:
                row["digest"] = f"{row['gdc_id']}:{row['md5']}"
            else:
                row["digest"] = digest_slide(scope.lake, path)
                row["bytes"] = sum(part.stat().st_size for part in slide_parts(path))
            if outlines is not None:
                row |= _outline_of(scope, outlines.get(slide_name(path)))
        except OSError as error:
            row["excluded_reason"] = unreadable(error, scope.lake)
        return row

    for done, _ in enumerate(stream_map(identify, rows), start=1):
        scope.report_progress("checking slides", done, len(rows))
    _exclude_copies(rows)
    return scope.derive(
        "slide_manifest",
        1,
        lambda: {SLIDE_MANIFEST: pd.DataFrame(rows, columns=SLIDE_MANIFEST.column_names)},
        inputs={"slides": digest_value(rows)},
    )


def _outline_of(scope: Scope, outline: Path | None) -> dict[str, str]:
    if outline is None:
        return {"excluded_reason": NO_OUTLINE}
    return {"regions": scope.study.relative(outline), "regions_digest": scope.lake.digest(outline)}


def _exclude_copies(rows: list[dict[str, Any]]) -> None:
    """One image under two patients would be trained on and tested on, and whose it is cannot be known."""
    alike = defaultdict(list)
    for row in rows:
        if not row["excluded_reason"] and row["bytes"]:
            alike[row["md5"] or row["digest"]].append(row)
    for copies in alike.values():
        for row in copies:
            if other := next((copy for copy in copies if copy["patient"] != row["patient"]), None):
                row["excluded_reason"] = f"it is identical to {other['slide']}, another patient's slide"
