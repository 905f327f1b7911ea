"""The report's lineage section, which every table and figure links to."""

from typing import Any

from sitesig.lake.tables.clinical import CLINICAL_SOURCES
from sitesig.lineage.dossier import REPORT_ASSET, Dossier
from sitesig.lineage.walk import in_running_order, nearest_upstream


def anchors(dossier: Dossier, cohort: str | None) -> dict[str, str]:
    return {asset: f"m-{version}" for (of, asset), version in dossier.versions.items() if of == cohort}


def trail_view(dossier: Dossier) -> dict[str | None, list[dict[str, Any]]]:
    trail: dict[str | None, list[dict[str, Any]]] = {}
    for version in in_running_order(dossier):
        manifest = dossier.manifests[version]
        if manifest.asset != REPORT_ASSET:
            is_source = manifest.asset == CLINICAL_SOURCES.asset
            sources = dossier.frame(CLINICAL_SOURCES, manifest.cohort).to_dict("records") if is_source else []
            upstream = nearest_upstream(dossier, manifest)
            entry = {**vars(manifest), "version": version, "upstream": upstream, "sources": sources}
            trail.setdefault(manifest.cohort, []).append(entry)
    return dict(sorted(trail.items(), key=lambda item: (item[0] is None, item[0])))
