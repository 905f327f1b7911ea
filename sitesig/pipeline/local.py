"""Running steps in this process, without Dagster: for an answer that must come in seconds."""

from collections.abc import Collection

from sitesig.pipeline.fan_out import Attempts, FanOut
from sitesig.pipeline.graph import steps_of
from sitesig.pipeline.scope import Scope
from sitesig.study.file import Study


def run_locally(study: Study, assets: Collection[str]) -> None:
    """The same steps, lake and lineage as a Dagster run; each consumer enforces the checks."""
    for cohort in (*study.settings.cohorts, None):
        for step in steps_of(study):
            if step.name in assets and step.per_cohort == (cohort is not None):
                scope = Scope(study, cohort)
                if isinstance(step.run, FanOut):
                    attempts: Attempts = {}
                    for batch in step.run.missing_batches(Scope(study, cohort)):
                        attempts |= step.run.run_batch(Scope(study, cohort), batch)
                    record = step.run.finish(scope, attempts)
                else:
                    record = step.run(scope)
                for asset in step.assets:
                    scope.publish(asset, record)
