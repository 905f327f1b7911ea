"""What `execution:` means in Dagster's terms."""

import warnings
from typing import Any

import dagster as dg

from sitesig.parallel import core_count
from sitesig.study.file import Study
from sitesig_dagster.cluster.services import BROKER_VARIABLE, CELERY_SETTINGS, GPU_QUEUE

_QUEUE_TAG = "dagster-celery/queue"
ON_A_GPU: dict[str, Any] = {"tags": {_QUEUE_TAG: GPU_QUEUE}, "pool": GPU_QUEUE}
_CORES_PER_PROCESS = 4


def executor_of(study: Study) -> dg.ExecutorDefinition:
    match study.settings.execution:
        case "in_process":
            return dg.in_process_executor
        case "processes":
            return dg.multiprocess_executor.configured(
                {
                    "max_concurrent": max(core_count() // _CORES_PER_PROCESS, 2),
                    "tag_concurrency_limits": [{"key": _QUEUE_TAG, "value": GPU_QUEUE, "limit": 1}],
                    "start_method": {"forkserver": {"preload_modules": ["sitesig_dagster.definitions"]}},
                }
            )
        case "celery":
            from dagster_celery import celery_executor

            # Dagster registers its task anew for each step.
            warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
            broker = {"env": BROKER_VARIABLE}
            return celery_executor.configured(
                {"broker": broker, "backend": broker, "config_source": CELERY_SETTINGS}
            )


def io_manager_of(study: Study) -> Any:
    """Only lists of tasks pass between steps; results go through the lake."""
    return dg.mem_io_manager if study.settings.execution == "in_process" else dg.FilesystemIOManager()
