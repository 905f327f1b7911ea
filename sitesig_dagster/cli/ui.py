"""`sitesig ui`."""

import socket
from contextlib import suppress
from typing import Annotated

import typer

from sitesig.errors import InputError
from sitesig_dagster.cli.options import StudyPath


def ui(
    study: StudyPath,
    port: Annotated[
        int, typer.Option(min=1, max=65535, metavar="N", help="The port, on this machine only.")
    ] = 3000,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="For reviewers: nothing can be launched, switched or wiped.")
    ] = False,
) -> None:
    """Open the study in Dagster's UI, with the same run history as the command line."""
    from sitesig.study.file import load_study
    from sitesig_dagster.assets.metadata import REPORT_ROUTE
    from sitesig_dagster.cli.output import say
    from sitesig_dagster.server import LOOPBACK, serve

    loaded = load_study(study)
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Choose another with --port.") from error
    address = f"http://{LOOPBACK}:{port}"
    say(f"The UI will be at {address}, and the report at {address}{REPORT_ROUTE}. Ctrl-C stops it.")
    with suppress(KeyboardInterrupt):
        serve(loaded, port, read_only=read_only)
