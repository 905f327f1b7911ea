"""A few lines on a study's current state, for the end of a run."""

from collections.abc import Iterator

import pandas as pd

from sitesig.bias.results import FALSE_DISCOVERY_RATE
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import CLINICAL_HETEROGENEITY, SITES
from sitesig.lake.tables.results import SITE_PREDICTION
from sitesig.lake.tables.slides import SLIDES
from sitesig.pipeline.detection.headlines import detection_findings
from sitesig.pipeline.patients import PATIENT_LEFT_OUT
from sitesig.pipeline.scope import Scope
from sitesig.report.wording import decimal, some
from sitesig.study.file import Study

_MOST_REASONS = 5


def _current(study: Study, table: Table) -> Iterator[tuple[str, pd.DataFrame]]:
    scope = Scope(study, None)
    for cohort in study.settings.cohorts:
        if scope.why_outdated(cohort, table.asset) is None:
            yield cohort, scope.frame(table, cohort)


def warnings_of(study: Study) -> Iterator[str]:
    for cohort, slides in _current(study, SLIDES):
        if study.settings.cohorts[cohort].patients_per_site:
            slides = slides[slides["excluded_reason"] != PATIENT_LEFT_OUT]
        files = slides["source"].fillna(slides["slide"]).groupby(slides["excluded_reason"]).agg(list)
        for reason, names in sorted(files.items(), key=lambda item: -len(item[1]))[:_MOST_REASONS]:
            yield f"{cohort}: left out {some(names)}: {reason}"
    for cohort, sites in _current(study, SITES):
        if sites["large"].sum() < 2 and not study.settings.is_centre(cohort, len(sites)):
            yield f"{cohort}: fewer than two sites reach `min_site_size`, so sites are not compared."


def site_findings(study: Study) -> Iterator[str]:
    for cohort, tests in _current(study, CLINICAL_HETEROGENEITY):
        if differing := list(tests.loc[tests["q_value"] <= FALSE_DISCOVERY_RATE, "variable"]):
            yield f"{cohort}: these differ between sites: {some(differing, most=12)}."
    for cohort, prediction in _current(study, SITE_PREDICTION):
        for row in prediction.head(1).itertuples():
            interval = f"{decimal(row.ci_low)} to {decimal(row.ci_high)}"
            yield f"{cohort}: the site itself is predicted with AUROC {decimal(row.auroc)} ({interval})."
    yield from detection_findings(study)
