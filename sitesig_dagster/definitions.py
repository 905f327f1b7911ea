"""The one factory: a study in, Dagster's definitions out."""

import dagster as dg

from sitesig.pipeline.checks import CHECKS
from sitesig.pipeline.graph import GROUP_OF_STEP, assets_of, steps_of
from sitesig.study.file import Study, load_study
from sitesig_dagster.assets.factory import build_assets
from sitesig_dagster.checks import build_check
from sitesig_dagster.execution import executor_of, io_manager_of
from sitesig_dagster.refresh import build_schedules, build_sensor
from sitesig_dagster.resources.study import StudyResource

COHORT_JOB, STUDY_JOB = "audit_cohort", "publish_results"


def build_definitions(study: Study) -> dg.Definitions:
    cohorts = dg.StaticPartitionsDefinition(list(study.settings.cohorts))
    step_of = {asset: step for step in steps_of(study) for asset in step.assets}
    refresh = dg.define_asset_job("refresh_cohort", description="One cohort, then the report and catalog.")
    return dg.Definitions(
        assets=[build_assets(step, GROUP_OF_STEP[step.name], cohorts, step_of) for step in steps_of(study)],
        asset_checks=[build_check(check, cohorts) for check in CHECKS if check.asset in step_of],
        jobs=[
            dg.define_asset_job(
                COHORT_JOB,
                assets_of(study, per_cohort=True),
                description="From a cohort's files to its verdicts.",
            ),
            dg.define_asset_job(
                STUDY_JOB, assets_of(study, per_cohort=False), description="The summary, report and catalog."
            ),
            refresh,
        ],
        schedules=build_schedules(study, refresh),
        sensors=[build_sensor(study, refresh)],
        resources={"study": StudyResource(path=str(study.path)), "io_manager": io_manager_of(study)},
        executor=executor_of(study),
    )


def load_job(study: str, job: str) -> dg.JobDefinition:
    """How another process finds the job that it is to run a step of."""
    return build_definitions(load_study(study)).resolve_job_def(job)
