"""`sitesig worker`."""

from enum import StrEnum
from typing import Annotated

import typer


class Queue(StrEnum):
    cpu = "cpu"
    gpu = "gpu"


def worker(
    queue: Annotated[Queue, typer.Option(help="gpu runs networks; cpu all else.")] = Queue.cpu,
    device: Annotated[
        str | None, typer.Option(metavar="N", help="The one GPU to use; else the first.")
    ] = None,
    allow_cpu: Annotated[
        bool, typer.Option("--allow-cpu", help="Serve the gpu queue without a GPU.")
    ] = False,
    lease: Annotated[
        int,
        typer.Option(min=3, metavar="SECONDS", help="How long before a silent worker's step is taken over."),
    ] = 60,
) -> None:
    """Run steps for studies that have `execution: celery`."""
    from sitesig_dagster.cluster.worker import serve

    serve(queue.value, device=device, allow_cpu=allow_cpu, lease_seconds=lease)
