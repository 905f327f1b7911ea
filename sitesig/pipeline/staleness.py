"""Whether one step is out of date, found without computing anything."""

from sitesig.pipeline.fan_out import FanOut
from sitesig.pipeline.scope import NotComputed, Scope
from sitesig.pipeline.step import Step
from sitesig.study.file import Study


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
