"""The detection experiments in a few lines, for the end of a run."""

from collections.abc import Iterator

from sitesig.lake.tables.detection import DETECTION_RESULTS, DETECTION_SLIDES, FINAL_MAPS, FOLD_MAPS
from sitesig.pipeline.scope import Scope
from sitesig.report.wording import decimal, some
from sitesig.study.file import Study


def detection_findings(study: Study) -> Iterator[str]:
    scope, detection = Scope(study, None), study.settings.detection
    if detection is None or scope.why_outdated(None, DETECTION_RESULTS.asset):
        return
    for table in (DETECTION_SLIDES, FOLD_MAPS, FINAL_MAPS):
        for (cohort, reason), slides in scope.frame(table).groupby(["cohort", "excluded_reason"])["slide"]:
            yield f"{cohort}: detection left out {some(list(slides.unique()))}: {reason}"
    for cohort, rows in scope.frame(DETECTION_RESULTS).groupby("cohort", sort=False):
        developed = cohort == detection.development
        names = rows["network" if developed else "variant"]
        figures = ", ".join(
            f"{name} {decimal(value)}" for name, value in zip(names, rows["auroc"], strict=True)
        )
        how = "in cross-validation" if developed else f"of {rows['network'].iloc[0]}"
        yield f"{cohort}: detection AUROC {how}: {figures}."
