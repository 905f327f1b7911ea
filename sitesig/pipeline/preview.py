"""What a run would do, found without doing any of it."""

from collections.abc import Sequence

from sitesig.pipeline.graph import select_assets, select_cohorts, steps_of
from sitesig.pipeline.idle import IdleNote
from sitesig.pipeline.staleness import own_reason
from sitesig.study.file import Study


def preview_study(
    study: Study, *, assets: Sequence[str] = (), cohorts: Sequence[str] = ()
) -> list[dict[str, str | None]]:
    """The cohort, name and reason of each selected asset that is out of date."""
    chosen, names = select_assets(study, assets), select_cohorts(study, cohorts)
    if IdleNote(study, chosen, names).recall():
        return []
    outdated: dict[tuple[str | None, str], str] = {}
    for cohort in (*names, None):
        for step in steps_of(study):
            if step.name in chosen and step.per_cohort == (cohort is not None):
                waiting = [asset for of, asset in outdated if asset in step.after and cohort in (of, None)]
                reason = f"it follows {waiting[0]}" if waiting else own_reason(study, cohort, step)
                if reason:
                    outdated |= {(cohort, asset): reason for asset in step.assets}
    return [
        {"cohort": cohort, "asset": asset, "reason": reason} for (cohort, asset), reason in outdated.items()
    ]
