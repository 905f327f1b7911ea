"""Running steps in this process, without Dagster: for an answer that must come in seconds."""

from collections.abc import Collection

from sitesig.lake.records import Record
from sitesig.pipeline.fan_out import Attempts, FanOut
from sitesig.pipeline.graph import steps_of
from sitesig.pipeline.scope import Scope, freeing_recalled
from sitesig.pipeline.step import Step
from sitesig.study.file import Study


@freeing_recalled()
def run_locally(study: Study, assets: Collection[str]) -> None:
    """The same steps, lake and lineage as a Dagster run; each consumer enforces the checks."""
    for cohort in (*study.settings.cohorts, None):
        for step in steps_of(study):
            if step.name in assets and step.per_cohort == (cohort is not None):
                scope = Scope(study, cohort)
                record = run_step(step, scope)
                for asset in step.assets:
                    scope.publish(asset, record)


def run_step(step: Step, scope: Scope) -> Record:
    if not isinstance(step.run, FanOut):
        return step.run(scope)
    attempts: Attempts = {}
    for batch in step.run.missing_batches(Scope(scope.study, scope.cohort_name)):
        attempts |= step.run.run_batch(Scope(scope.study, scope.cohort_name), batch)
    return step.run.finish(scope, attempts)
