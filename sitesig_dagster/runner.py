"""Running a study through Dagster from Python: a run per cohort, then one for what spans them."""

from collections.abc import Collection, Sequence
from typing import Any
from uuid import uuid4

import dagster as dg

from sitesig.errors import RunError
from sitesig.pipeline.graph import assets_of, select_assets, select_cohorts, steps_of
from sitesig.pipeline.scope import freeing_recalled
from sitesig.study.file import Study
from sitesig_dagster.assets.metadata import COMPUTED, POSTPONED, REUSED
from sitesig_dagster.cluster.services import CPU_QUEUE, GPU_QUEUE, require_services, unserved
from sitesig_dagster.definitions import (
    COHORT_JOB,
    STUDY_JOB,
    build_definitions,
    load_job,
)
from sitesig_dagster.following import following
from sitesig_dagster.instance import dagster_home, empty_folder, holding_event_log, open_instance
from sitesig_dagster.interrupts import raising_forgotten_interrupts
from sitesig_dagster.outcome import RunOutcome
from sitesig_dagster.resources.study import EXIT_CODE

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_study(study: Study, *, assets: Sequence[str] = (), cohorts: Sequence[str] = ()) -> RunOutcome:
    """Materialise the selection. A cohort that fails does not stop the others."""
    # With the catalog, whatever was made can be queried.
    chosen, names = select_assets(study, assets) | {"catalog"}, select_cohorts(study, cohorts)
    if study.settings.execution == "celery":
        _require_workers(study, chosen)
    definitions, outcome = build_definitions(study), RunOutcome()
    with open_instance(dagster_home(study)) as instance:
        for cohort in (*names, None):
            of_job = assets_of(study, per_cohort=cohort is not None)
            keys = [dg.AssetKey(asset) for asset in of_job if asset in chosen]
            job = STUDY_JOB if cohort is None else COHORT_JOB
            options: dict[str, Any] = {
                "run_config": _QUIET,
                "instance": instance,
                "asset_selection": keys if len(keys) < len(of_job) else None,
                "raise_on_error": False,
            }
            with raising_forgotten_interrupts():
                if study.settings.execution == "in_process":
                    launch = definitions.resolve_job_def(job).execute_in_process
                    with holding_event_log(instance, run_id := str(uuid4())), freeing_recalled():
                        _tally(launch(partition_key=cohort, run_id=run_id, **options), cohort, outcome)
                else:
                    tags = {"sitesig/launch": uuid4().hex} | ({"dagster/partition": cohort} if cohort else {})
                    with following(instance, tags, cohort or "study", len(keys)):
                        _tally(dg.execute_job(_pointer(study, job), tags=tags, **options), cohort, outcome)
    return outcome


def _pointer(study: Study, job: str) -> Any:
    """What another process needs to load the job."""
    return dg.build_reconstructable_job(
        load_job.__module__,
        load_job.__name__,
        reconstructable_kwargs={"study": str(study.path), "job": job},
        reconstructor_working_directory=str(empty_folder()),
    )


def _require_workers(study: Study, assets: Collection[str]) -> None:
    """A step that no worker takes would wait for ever."""
    require_services()
    for queue in unserved(
        {GPU_QUEUE if step.gpu else CPU_QUEUE for step in steps_of(study) if step.name in assets}
    ):
        raise RunError(
            f"No worker serves the queue {queue}. Start one with `sitesig worker --queue {queue}`."
        )


def _tally(
    result: dg.ExecuteInProcessResult | dg.JobExecutionResult, cohort: str | None, outcome: RunOutcome
) -> None:
    prefix = f"{cohort}: " if cohort else ""
    for event in result.get_asset_materialization_events():
        made = event.step_materialization_data.materialization
        outcome.materialised.append(made.asset_key.to_user_string())
        outcome.postponed += POSTPONED in made.metadata
        if COMPUTED in made.metadata:
            outcome.computed += int(str(made.metadata[COMPUTED].value))
            outcome.reused += int(str(made.metadata[REUSED].value))
    for check in result.get_asset_check_evaluations():
        if not check.passed and check.severity == dg.AssetCheckSeverity.WARN:
            outcome.warnings.append(f"{prefix}{check.description}")
        elif not check.passed:
            outcome.failures[f"{prefix}{check.description}"] = RunError.exit_code
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        known = failure.user_failure_data
        if known and EXIT_CODE in known.metadata:
            outcome.failures[f"{prefix}{known.description}"] = int(str(known.metadata[EXIT_CODE].value))
        elif failure.error:
            cause = failure.error.cause or failure.error
            if cause.cls_name == dg.DagsterExecutionInterruptedError.__name__:
                raise KeyboardInterrupt
            message = (
                f"{event.step_key} failed: {cause.message.strip()}\n`sitesig ui` shows the run's full log."
            )
            outcome.failures[prefix + message] = RunError.exit_code
    if not result.success and not result.get_step_failure_events():
        ending: Any = result.all_events[-1].event_specific_data
        error = getattr(ending, "error", None)
        if error is None or error.cls_name == dg.DagsterExecutionInterruptedError.__name__:
            raise KeyboardInterrupt
        message = (
            f"The run stopped: {error.message.strip().splitlines()[-1]}\nFinished work is kept; run it again."
        )
        outcome.failures[prefix + message] = RunError.exit_code
