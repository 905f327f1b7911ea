"""Steps that test whether outcomes, pixels and scans differ between sites."""

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import CLINICAL_HETEROGENEITY, LABELS, PATIENT_SLIDES, SITES
from sitesig.lake.tables.slides import IMAGE_HETEROGENEITY, IMAGE_STATISTICS, SCAN_HETEROGENEITY, SLIDES
from sitesig.pipeline.patients import in_large_sites, with_slides
from sitesig.pipeline.scope import Scope

_SCAN_PROPERTIES = ("scanner", "mpp", "compression", "quality")


def compare_outcomes(scope: Scope) -> Record:
    count, seed = scope.settings.count, scope.settings.seed

    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.heterogeneity import clinical_heterogeneity

        units = in_large_sites(scope, with_slides(scope, scope.frame(LABELS)))
        slides = with_slides(scope, scope.frame(PATIENT_SLIDES))
        if count == "slides" and len(slides):
            units = units[units["patient"].isin(slides["patient"])]
            repeats = units["patient"].map(slides.groupby("patient").size()).where(units["slide"].isna(), 1)
            units = units.loc[units.index.repeat(repeats.astype(int))]
        units = units.rename(columns={"outcome": "variable"}).reset_index(drop=True)
        return {CLINICAL_HETEROGENEITY: clinical_heterogeneity(units[["variable", "site", "label"]], seed)}

    reads = [LABELS, SITES, PATIENT_SLIDES]
    return scope.derive(
        "clinical_heterogeneity", 1, make, reads=reads, settings={"count": count, "seed": seed}
    )


def compare_images(scope: Scope) -> Record:
    count, seed = scope.settings.count, scope.settings.seed
    unit = "patient" if count == "patients" else "slide"

    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.heterogeneity import clinical_heterogeneity, image_heterogeneity

        statistics = in_large_sites(scope, scope.frame(IMAGE_STATISTICS))
        keys = ["condition", "statistic", "site", unit]
        values = statistics.groupby(keys, sort=False, as_index=False)["value"].mean()
        slides = in_large_sites(scope, scope.frame(SLIDES))
        scans = _scan_properties(slides[slides["excluded_reason"].isna()].drop_duplicates(unit))
        return {
            IMAGE_HETEROGENEITY: image_heterogeneity(values),
            SCAN_HETEROGENEITY: clinical_heterogeneity(scans, seed),
        }

    reads = [IMAGE_STATISTICS, SLIDES, SITES]
    return scope.derive("image_heterogeneity", 1, make, reads=reads, settings={"count": count, "seed": seed})


def _scan_properties(slides: pd.DataFrame) -> pd.DataFrame:
    # One scanner states resolutions that differ in the fourth digit.
    rounded = slides.assign(mpp=slides["mpp"].round(2))
    as_text = rounded.astype(dict.fromkeys(_SCAN_PROPERTIES, "str"))
    return as_text.melt("site", list(_SCAN_PROPERTIES), "variable", "label").fillna({"label": "not stated"})
