"""The Genomic Data Commons' search API. Replies are returned raw, page by page, for the snapshots."""

import json
from collections.abc import Sequence
from typing import Any

from sitesig.clinical.tcga.web import Web
from sitesig.errors import RunError

Pages = list[dict[str, Any]]

CDR_FILE_ID = "1b5f413e-a8d1-4d10-92eb-7c4ae739ed81"
_PAGE_SIZE = 500
_FILE_FIELDS = "file_id,file_name,md5sum,file_size"
# Whole groups, since their fields get renamed: `gender` became `sex_at_birth`.
_CASE_GROUPS = "demographic,diagnoses,tissue_source_site"


def hits_of(pages: Pages) -> list[dict[str, Any]]:
    return [hit for page in pages for hit in page["data"]["hits"]]


class GdcClient:
    def __init__(self, web: Web) -> None:
        self._web = web
        self.url = web.services.gdc

    def release(self) -> str:
        """Such as "Data Release 45.0 - December 04, 2025"."""
        return self._web.content(f"{self.url}/status", parse=_release)

    def cases(self, field: str, values: Sequence[str]) -> Pages:
        """The cases whose `project.project_id`, or `submitter_id`, is one of these."""
        fields = "case_id,submitter_id,project.project_id"
        return self.search("cases", {field: values}, fields=fields, expand=_CASE_GROUPS)

    def diagnostic_slides(self, projects: Sequence[str]) -> Pages:
        kind = {"data_type": ["Slide Image"], "experimental_strategy": ["Diagnostic Slide"]}
        return self._open_files(projects, kind | {"data_format": ["SVS"]})

    def biotab_supplements(self, projects: Sequence[str]) -> Pages:
        # The GDC has spelt this format both ways.
        formats = ["BCR Biotab", "bcr biotab"]
        return self._open_files(projects, {"data_type": ["Clinical Supplement"], "data_format": formats})

    def search(self, endpoint: str, allowed: dict[str, Sequence[str]], **parameters: str) -> Pages:
        """Every page of the records of `cases` or `files` whose fields each have an allowed value."""
        url, key = f"{self.url}/{endpoint}", f"{endpoint.removesuffix('s')}_id"
        leaves = [{"op": "in", "content": {"field": f, "value": list(v)}} for f, v in allowed.items()]
        query = {"filters": {"op": "and", "content": leaves}, "sort": f"{key}:asc", "size": _PAGE_SIZE}
        pages: Pages = []
        seen: set[str] = set()
        while True:
            page = self._web.content(url, body={**query, **parameters, "from": len(seen)}, parse=_page)
            if unknown := (page.get("warnings") or {}).get("fields"):
                raise RunError(
                    f"{url} does not know fields that sitesig asks for ({unknown}), so its reply would "
                    "lack data. The GDC's dictionary has changed; update sitesig."
                )
            pages.append(page)
            before, total = len(seen), page["data"]["pagination"]["total"]
            seen.update(hit[key] for hit in hits_of([page]))
            if len(seen) >= total or len(seen) == before:
                break
        if len(seen) != total or len(hits_of(pages)) != total:
            raise RunError(
                f"{url} announced {total} records but sent {len(seen)} distinct ones. "
                "A release may be under way; run again later."
            )
        return pages

    def _open_files(self, projects: Sequence[str], kind: dict[str, list[str]]) -> Pages:
        allowed = {"cases.project.project_id": projects, **kind, "access": ["open"]}
        return self.search("files", allowed, fields=_FILE_FIELDS)


def _release(content: bytes) -> str:
    status = json.loads(content)
    # Only the software's version is documented; it stands in if the release is not given.
    return str(status["data_release"] if "data_release" in status else status["tag"])


def _page(content: bytes) -> dict[str, Any]:
    page = json.loads(content)
    if not isinstance(page["data"]["hits"], list) or page["data"]["pagination"]["total"] < 0:
        raise ValueError("no list of hits")
    return page
