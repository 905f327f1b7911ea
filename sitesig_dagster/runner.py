"""Running a study through Dagster from Python: a run per cohort, then one for what spans them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import dagster as dg

from sitesig.errors import RunError
from sitesig.pipeline.graph import assets_of, select_assets, select_cohorts
from sitesig.study.file import Study
from sitesig_dagster.assets.metadata import COMPUTED, REUSED
from sitesig_dagster.definitions import (
    COHORT_JOB,
    STUDY_JOB,
    build_definitions,
)
from sitesig_dagster.instance import dagster_home
from sitesig_dagster.resources.study import EXIT_CODE

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class RunOutcome:
    computed: int = 0
    reused: int = 0
    materialised: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)  # message -> exit code


def run_study(study: Study, *, assets: Sequence[str] = (), cohorts: Sequence[str] = ()) -> RunOutcome:
    """Materialise the selection. A cohort that fails does not stop the others."""
    # With the catalog, whatever was made can be queried.
    chosen, names = select_assets(study, assets) | {"catalog"}, select_cohorts(study, cohorts)
    definitions, outcome = build_definitions(study), RunOutcome()
    runs = [*((COHORT_JOB, name) for name in names), (STUDY_JOB, None)]
    with dg.DagsterInstance.from_config(str(dagster_home(study))) as instance:
        for job, cohort in runs:
            job_assets = assets_of(study, per_cohort=cohort is not None)
            keys = [dg.AssetKey(asset) for asset in job_assets if asset in chosen]
            result = definitions.resolve_job_def(job).execute_in_process(
                run_config=_QUIET,
                instance=instance,
                partition_key=cohort,
                asset_selection=keys if len(keys) < len(job_assets) else None,
                raise_on_error=False,
            )
            _tally(result, cohort, outcome)
    return outcome


def _tally(result: dg.ExecuteInProcessResult, cohort: str | None, outcome: RunOutcome) -> None:
    prefix = f"{cohort}: " if cohort else ""
    for event in result.get_asset_materialization_events():
        made = event.step_materialization_data.materialization
        outcome.materialised.add(made.asset_key.to_user_string())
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
        raise KeyboardInterrupt
