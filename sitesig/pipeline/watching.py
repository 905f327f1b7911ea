"""Cheap looks at whether a cohort's sources have moved on, for the schedule and the sensor."""

from contextlib import suppress

from sitesig.lake.fingerprint import digest_value
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.summary import why_incomplete
from sitesig.study.file import Study

# Dagster allows a tick one minute, and the next tick tries again.
_BRIEF_PATIENCE = {"attempts": 2, "timeout_s": 15}


def gdc_release(study: Study) -> str:
    from sitesig.clinical.tcga.fetch import current_release

    return current_release(study.settings.services.model_copy(update=_BRIEF_PATIENCE))


def has_results_for(study: Study, cohort: str, release: str) -> bool:
    from sitesig.pipeline.tcga import release_in_lake

    scope = Scope(study, cohort)
    return why_incomplete(scope, cohort) is None and release_in_lake(scope) == release


def stamp_local_files(study: Study, name: str) -> str:
    """Changes whenever the study file, or a file of the user's that the cohort reads, is written."""
    cohort, stamps = study.settings.cohorts[name], []
    places = (
        *cohort.tables,
        *cohort.features.values(),
        cohort.manifest,
        cohort.slides,
        cohort.regions,
        study.settings.stain_target,
    )
    for place in (study.path, *(study.locate(place) for place in places if place)):
        for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
            hidden = any(part.startswith(".") for part in path.relative_to(place).parts)
            if not hidden and study.lake_root not in path.parents and path.is_file():
                with suppress(FileNotFoundError):
                    status = path.stat()
                    stamps.append((study.relative(path), status.st_size, status.st_ctime_ns))
    return digest_value(stamps)
