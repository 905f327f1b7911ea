"""What a run would do, found without doing any of it."""

from collections.abc import Sequence

from sitesig.pipeline.fan_out import FanOut
from sitesig.pipeline.graph import select_assets, select_cohorts, steps_of
from sitesig.pipeline.scope import NotComputed, Scope
from sitesig.pipeline.step import Step
from sitesig.study.file import Study


def preview_study(
    study: Study, *, assets: Sequence[str] = (), cohorts: Sequence[str] = ()
) -> list[dict[str, str | None]]:
    """The cohort, name and reason of each selected asset that is out of date."""
    chosen, names = select_assets(study, assets), select_cohorts(study, cohorts)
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


def own_reason(study: Study, cohort: str | None, step: Step) -> str | None:
    scope = Scope(study, cohort, dry=True)
    known = scope.why_outdated(cohort, step.name)
    try:
        if isinstance(step.run, FanOut):
            if batches := step.run.missing_batches(scope):
                return f"{known or 'work is missing'} ({batches[0].total} to compute)"
            record = step.run.finish(scope, {})
        else:
            record = step.run(scope)
    except NotComputed:
        return known or "its files or its code have changed"
    current = scope.lake.current(cohort, step.name)
    return known or (
        None if current and current.fingerprint == record.fingerprint else "its files have changed"
    )
