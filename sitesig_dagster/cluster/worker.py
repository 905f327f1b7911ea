"""A Celery worker that runs one step at a time, each in a fresh process."""

import os
import socket
import subprocess
import sys
import time
from typing import Any

from celery import bootsteps
from celery.worker import state
from dagster_celery.tasks import create_task

from sitesig.errors import RunError
from sitesig_dagster.cluster.services import CELERY_SETTINGS, GPU_QUEUE, celery_app, require_services

_RENEWALS_PER_LEASE = 6


class _Lease(bootsteps.StartStopStep):
    """Redis hands a step out again once it has been held too long, whether or not its worker lives.

    So a live worker keeps renewing its hold, and takes over what a dead one has stopped renewing.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        channel = consumer.task_consumer.channel

        def renew() -> None:
            held = {request.message.delivery_tag: time.time() for request in list(state.reserved_requests)}
            if held:
                with channel.conn_or_acquire() as client:
                    client.zadd(channel.unacked_index_key, held, xx=True)
            channel.qos.restore_visible(interval=1)

        self._timer = consumer.timer.call_repeatedly(channel.visibility_timeout / _RENEWALS_PER_LEASE, renew)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()


def serve(queue: str, *, device: str | None, allow_cpu: bool, lease_seconds: int) -> None:
    devices = device or os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    os.environ["CUDA_VISIBLE_DEVICES"] = devices if queue == GPU_QUEUE else ""
    os.environ |= {"DAGSTER_DISABLE_TELEMETRY": "1"}
    if queue == GPU_QUEUE and not allow_cpu and not _sees_a_gpu():
        raise RunError(
            f"This worker finds no GPU as device {devices or 'none'}. Check `nvidia-smi`, and install "
            "CUDA for Keras's backend (`make setup` does for TensorFlow), or give --allow-cpu."
        )
    require_services()
    transport = CELERY_SETTINGS["broker_transport_options"] | {"visibility_timeout": lease_seconds}
    app = celery_app(
        broker_transport_options=transport,
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        # That frees the GPU's memory, and reads the study afresh.
        worker_max_tasks_per_child=1,
        worker_lost_wait=60,
        imports=["sitesig_dagster.definitions"],  # once here, and not in each step's process
    )
    create_task(app)
    app.steps["consumer"].add(_Lease)
    name = f"{queue}-{os.getpid()}@{socket.gethostname()}"
    options = ["--concurrency=1", "--without-gossip", "--without-mingle", "--loglevel=WARNING"]
    print(f"{name} serves the queue {queue}. Ctrl-C stops it after the current step.", file=sys.stderr)
    app.worker_main(["--quiet", "worker", f"--queues={queue}", f"--hostname={name}", *options])


def _sees_a_gpu() -> bool:
    # Asked in another process: one that has touched CUDA cannot fork.
    question = "from sitesig.models.runtime import has_gpu; raise SystemExit(not has_gpu())"
    return subprocess.run([sys.executable, "-P", "-c", question], check=False).returncode == 0
