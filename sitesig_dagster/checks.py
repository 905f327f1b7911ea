"""The pipeline's checks as Dagster asset checks."""

import warnings

import dagster as dg

from sitesig.pipeline.checks import Check
from sitesig_dagster.resources.study import StudyResource


def build_check(check: Check, cohorts: dg.PartitionsDefinition) -> dg.AssetChecksDefinition:
    def evaluate(context: dg.AssetCheckExecutionContext, study: StudyResource) -> dg.AssetCheckResult:
        with study.scope(context.partition_key if check.per_cohort else None, context.run.run_id) as scope:
            offenders = check.find_offenders(scope)
        return dg.AssetCheckResult(
            passed=not offenders,
            severity=dg.AssetCheckSeverity.WARN if check.effect == "warn" else dg.AssetCheckSeverity.ERROR,
            description=check.describe(offenders) if offenders else None,
            metadata={"offenders": len(offenders)},
        )

    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # partitioned checks
        return dg.asset_check(
            asset=check.asset,
            name=check.name,
            description=check.description,
            blocking=check.effect == "block",
            partitions_def=cohorts if check.per_cohort else None,
        )(evaluate)
