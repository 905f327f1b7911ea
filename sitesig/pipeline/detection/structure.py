"""Who fails the check that a normaliser keeps the tissue's structure."""

from sitesig.lake.tables.detection import FINAL_MAPS, SITE_NORMALIZERS
from sitesig.pipeline.scope import Scope
from sitesig.stain.names import MOST_CHANGED


def slides_with_changed_structure(scope: Scope) -> list[str]:
    return [
        f"{row.slide} of {row.cohort} under {row.variant} ({row.changed_share:.0%})"
        for row in scope.frame(FINAL_MAPS).itertuples()
        if row.changed_share > MOST_CHANGED
    ]


def sites_with_changed_structure(scope: Scope) -> list[str]:
    return [
        f"{row.site} under {row.condition} ({row.changed_share:.0%})"
        for row in scope.frame(SITE_NORMALIZERS).itertuples()
        if row.changed_share > MOST_CHANGED
    ]
