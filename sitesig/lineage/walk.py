"""From a result back to the files and releases behind it."""

from typing import Any

import pandas as pd

from sitesig.lake.records import Manifest
from sitesig.lake.schema import Table, rows_of
from sitesig.lake.tables.clinical import CLINICAL_SOURCES
from sitesig.lake.tables.slides import SLIDE_MANIFEST
from sitesig.lineage.dossier import Dossier


def ancestors(dossier: Dossier, manifest: Manifest) -> set[str]:
    found, waiting = set[str](), [manifest]
    while waiting:
        new = {version for _, _, version in waiting.pop().upstream} - found
        found |= new
        waiting += [dossier.manifests[version] for version in new if version in dossier.manifests]
    return found


def nearest_upstream(dossier: Dossier, manifest: Manifest) -> list[tuple[str | None, str, str]]:
    """What it read, less what those were made from in turn."""
    read = [dossier.manifests[version] for _, _, version in manifest.upstream if version in dossier.manifests]
    further = {version for one in read for version in ancestors(dossier, one)}
    return [entry for entry in manifest.upstream if entry[2] not in further]


def in_running_order(dossier: Dossier) -> list[str]:
    def place(version: str) -> tuple[int, str, str]:
        manifest = dossier.manifests[version]
        return len(ancestors(dossier, manifest)), manifest.asset, manifest.cohort or ""

    return sorted(dossier.manifests, key=place)


def describe_lineage(dossier: Dossier, asset: str, cohorts: list[str | None]) -> dict[str, Any]:
    """The asset and all behind it, latest first, and the source files at the far end."""
    roots = [
        version for (cohort, name), version in dossier.versions.items() if name == asset and cohort in cohorts
    ]
    behind = {*roots, *(version for root in roots for version in ancestors(dossier, dossier.manifests[root]))}
    steps, sources = [], []
    for version in reversed(in_running_order(dossier)):
        if version in behind:
            manifest = dossier.manifests[version]
            records = list(dossier.pieces(manifest))
            steps.append(
                {
                    "cohort": manifest.cohort,
                    "asset": manifest.asset,
                    "manifest": version,
                    "made_from": sorted({name for _, name, _ in nearest_upstream(dossier, manifest)}),
                    "pieces": len(manifest.pieces),
                    "finished": max((record.created for record in records), default=None),
                    "devices": sorted({record.device for record in records}),
                    "files": manifest.files,
                    "settings": manifest.settings,
                }
            )
            sources += _sources(dossier, manifest)
    return {"steps": steps, "sources": sources}


def _sources(dossier: Dossier, manifest: Manifest) -> list[dict[str, Any]]:
    def rows(table: Table) -> pd.DataFrame:
        return dossier.frame(table, manifest.cohort).assign(cohort=manifest.cohort)

    if manifest.asset == CLINICAL_SOURCES.asset:
        found = rows(CLINICAL_SOURCES).rename(columns={"sha256": "digest"})
    elif manifest.asset == SLIDE_MANIFEST.asset:
        slides = rows(SLIDE_MANIFEST).assign(kind="slide")
        outlines = slides.assign(kind="outline", source=slides["regions"], digest=slides["regions_digest"])
        found = pd.concat([slides, outlines]).dropna(subset="digest")
    else:
        return []
    return rows_of(found.reindex(columns=["cohort", "kind", "source", "digest", "release", "fetched"]))
