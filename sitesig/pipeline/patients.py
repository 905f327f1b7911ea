"""From a cohort's clinical files to its patients, sites, slides and labels."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sitesig.clinical.barcodes import is_normal_tissue
from sitesig.errors import InputError
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import (
    CLINICAL_SOURCES,
    EXCLUSIONS,
    LABELS,
    PATIENT_SLIDES,
    PATIENTS,
    SITES,
    SLIDE_SOURCES,
)
from sitesig.lake.tables.models import GIVEN_SCORES, USER_FEATURES
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_matching import match_slides
from sitesig.pipeline.sources import USERS_TABLE
from sitesig.slides.files import slide_name

if TYPE_CHECKING:
    from sitesig.clinical.cohort import ClinicalCohort

PATIENT_LEFT_OUT = "its patient is left out of the cohort; `exclusions` says why"
_COHORT_KEYS = (
    "columns",
    "patient_columns",
    "slide_outcomes",
    "scores",
    "slides",
    "from_tcga",
    "patients_per_site",
)


def build_patients(scope: Scope) -> Record:
    settings = {key: getattr(scope.cohort, key) for key in _COHORT_KEYS}
    settings |= {"min_site_size": scope.settings.min_site_size, "seed": scope.settings.seed}
    return scope.derive(
        "patients",
        2,
        lambda: _assemble(scope),
        reads=[CLINICAL_SOURCES, SLIDE_SOURCES, USER_FEATURES],
        settings=settings,
    )


def _read_sources(scope: Scope) -> tuple["ClinicalCohort", pd.DataFrame]:
    """The cohort, and the user's own scores if it has any."""
    from sitesig.clinical.cohort import assemble_cohort
    from sitesig.clinical.sampling import sample_per_site
    from sitesig.pipeline.tcga import read_snapshots

    cohort, sources = scope.cohort, scope.frame(CLINICAL_SOURCES)
    own = sources[sources["kind"] == USERS_TABLE]
    paths = [scope.study.locate(source) for source in own["source"]]
    if cohort.from_tcga:
        clinical = read_snapshots(scope, sources.drop(own.index), paths)
    else:
        clinical = assemble_cohort(
            paths,
            columns=cohort.columns,
            outcomes=cohort.patient_columns,
            slide_outcomes=cohort.slide_outcomes,
        )
    if cohort.patients_per_site:
        clinical = sample_per_site(clinical, cohort.patients_per_site, scope.settings.seed)
    scores = pd.DataFrame()
    if cohort.scores.columns:
        from sitesig.clinical.scores import with_scores

        clinical, scores = with_scores(
            clinical, paths, cohort.columns, cohort.scores, cohort.outcome_names[0]
        )
    for path, digest in zip(paths, own["sha256"], strict=True):
        scope.require_unchanged(path, digest)
    return clinical, scores


def _assemble(scope: Scope) -> dict[Table, pd.DataFrame]:
    clinical, scores = _read_sources(scope)
    patients, exclusions = clinical.patients, clinical.exclusions
    slides = _find_slides(scope, clinical.slides, patients).merge(patients, on="patient", how="left")
    left_out = slides["site"].isna() & slides["excluded_reason"].isna()
    slides.loc[left_out, "excluded_reason"] = PATIENT_LEFT_OUT
    if "listed_as" in slides:
        unchosen = slides["listed_as"].isna() & slides["excluded_reason"].isna()
        normal = slides["slide"].map(lambda name: is_normal_tissue(Path(name).name))
        slides.loc[unchosen & normal, "excluded_reason"] = (
            "its barcode says normal tissue; list it in the table to keep it"
        )
    usable = slides[slides["excluded_reason"].isna()]

    labels = clinical.labels.merge(patients, on="patient")
    if scope.cohort.has_slides or scope.cohort.features:
        name_of = slides.dropna(subset="listed_as").set_index("listed_as")["slide"]
        labels["slide"] = labels["slide"].map(name_of).astype("str").fillna(labels["slide"])
        without = patients[~patients["patient"].isin(usable["patient"])]
        exclusions = pd.concat(
            [
                exclusions,
                without.assign(reason=f"has no {'features' if scope.cohort.features else 'slide file'}"),
            ]
        )
    # In a sample, the sites that fill their share are the large ones.
    smallest = min(
        scope.settings.min_site_size, scope.cohort.patients_per_site or scope.settings.min_site_size
    )
    return {
        PATIENTS: patients,
        PATIENT_SLIDES: slides,
        SITES: _count_sites(patients, usable, smallest),
        LABELS: labels.sort_values(["outcome", "patient", "slide"]),
        EXCLUSIONS: exclusions,
        GIVEN_SCORES: scores,
    }


def _find_slides(scope: Scope, listed: pd.DataFrame, patients: pd.DataFrame) -> pd.DataFrame:
    if scope.cohort.from_tcga:
        files = listed["slide"]
        names = files.map(lambda file: slide_name(Path(file)))
        return listed.assign(slide=names, listed_as=files, source=files, excluded_reason=None)
    if scope.cohort.features:
        from sitesig.pipeline.feature_matching import match_features

        return match_features(
            scope.frame(USER_FEATURES, columns=["slide", "patient", "tiles"]),
            listed,
            list(patients["patient"]),
        )
    if not scope.cohort.slides:
        return listed.assign(source=None, excluded_reason=None)
    folder = scope.study.locate(scope.cohort.slides)
    source_of = {
        scope.study.locate(source).relative_to(folder).as_posix(): source
        for source in scope.frame(SLIDE_SOURCES)["source"]
    }
    slides = match_slides(list(source_of), listed, list(patients["patient"]))
    if slides["excluded_reason"].notna().all():
        named = f"the slide '{listed['slide'].iloc[0]}'" if len(listed) else "no slides"
        raise InputError(
            f"No file in {folder} is a patient's: it holds {next(iter(source_of))}, and the table names "
            f"{named}. Set `columns: {{slide: COLUMN}}` to the column of file names."
        )
    return slides.assign(source=slides["file"].map(source_of))


def _count_sites(patients: pd.DataFrame, slides: pd.DataFrame, smallest: int) -> pd.DataFrame:
    sites = patients.groupby("site").size().to_frame("patients")
    counted = slides if len(slides) else patients
    sites["slides"] = counted.groupby("site").size().reindex(sites.index, fill_value=0)
    return sites.assign(large=sites["slides"] >= smallest).reset_index()


def in_large_sites(scope: Scope, rows: pd.DataFrame) -> pd.DataFrame:
    sites = scope.frame(SITES)
    return rows[rows["site"].isin(sites.loc[sites["large"], "site"])]


def with_slides(scope: Scope, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, of patients or of slides, that have a slide; all of them if the cohort has none."""
    slides = scope.frame(PATIENT_SLIDES)
    if not (scope.cohort.has_slides or scope.cohort.features):
        return rows
    usable = slides[slides["excluded_reason"].isna()]
    has_slide = rows["patient"].isin(usable["patient"])
    if "slide" in rows:
        has_slide &= rows["slide"].isna() | rows["slide"].isin(usable["slide"])
    return rows[has_slide]
