"""Keeping a study current: a schedule for the GDC's releases, and a sensor for local files."""

import json
from collections.abc import Iterator
from time import time
from typing import Any

import dagster as dg

from sitesig.errors import InputError
from sitesig.pipeline.watching import gdc_release, has_results_for, stamp_local_files
from sitesig.study.file import Study, load_study

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_LONGEST_SENSOR_INTERVAL = 30


def build_schedules(study: Study, job: Any) -> list[dg.ScheduleDefinition]:
    if not any(cohort.from_tcga for cohort in study.settings.cohorts.values()):
        return []
    refresh = study.settings.refresh

    def on_new_release(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        current = load_study(study.path)
        release = gdc_release(current)
        behind = [
            name
            for name, cohort in current.settings.cohorts.items()
            if cohort.from_tcga
            and not has_results_for(current, name, release)
            and not context.instance.get_runs(
                dg.RunsFilter(statuses=_UNFINISHED, tags={"dagster/partition": name})
            )
        ]
        yield from (dg.RunRequest(run_key=name, partition_key=name) for name in behind)
        if not behind:
            yield dg.SkipReason(f"Every TCGA cohort has, or is computing, results for {release}.")

    try:
        schedule = dg.ScheduleDefinition(
            name="gdc_release",
            description="Asks the GDC for its release, and runs each TCGA cohort that is behind.",
            job=job,
            cron_schedule=refresh.schedule,
            execution_timezone="UTC",
            execution_fn=on_new_release,
            default_status=dg.DefaultScheduleStatus["RUNNING" if refresh.automatic else "STOPPED"],
        )
    except dg.DagsterInvalidDefinitionError:
        raise InputError(
            f"{study.path}: `refresh.schedule` is not a cron expression, such as '0 3 * * *'."
        ) from None
    return [schedule]


def build_sensor(study: Study, job: Any) -> dg.SensorDefinition:
    refresh = study.settings.refresh

    @dg.sensor(
        job=job,
        minimum_interval_seconds=min(refresh.settle_seconds, _LONGEST_SENSOR_INTERVAL),
        default_status=dg.DefaultSensorStatus["RUNNING" if refresh.automatic else "STOPPED"],
    )
    def local_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Runs a cohort once its files have changed and then lain still, so that a copy can finish."""
        current, now, requests = load_study(study.path), time(), []
        watched = json.loads(context.cursor or "{}")
        for name in study.settings.cohorts.keys() & current.settings.cohorts.keys():
            stamp = stamp_local_files(current, name)
            if watched.get(name, {}).get("stamp") != stamp:
                watched[name] = {"stamp": stamp, "since": now, "requested": False}
            elif not watched[name]["requested"] and now - watched[name]["since"] >= refresh.settle_seconds:
                watched[name]["requested"] = True
                requests.append(dg.RunRequest(run_key=f"{name} {stamp}", partition_key=name))
        return dg.SensorResult(requests, cursor=json.dumps(watched))

    return local_files
