"""`sitesig ui`."""

import os
import socket
import sys
from typing import Annotated

import typer

from sitesig.errors import InputError
from sitesig_dagster.cli.options import StudyPath

_LOOPBACK = "127.0.0.1"


def ui(
    study: StudyPath,
    port: Annotated[
        int, typer.Option(min=1, max=65535, metavar="N", help="The port, on this machine only.")
    ] = 3000,
) -> None:
    """Open the study in Dagster's UI, with the same run history as the command line."""
    from sitesig.study.file import load_study
    from sitesig_dagster.cli.output import say
    from sitesig_dagster.instance import ui_environment

    environment = ui_environment(load_study(study))
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Choose another with --port.") from error
    say(f"The UI will be at http://{_LOOPBACK}:{port} in a moment. Ctrl-C stops it.")
    # Dagster loads a .env file from its working folder, so that is one of our own.
    os.chdir(environment["DAGSTER_HOME"])
    dev = [
        "-m",
        "dagster",
        "dev",
        "-m",
        "sitesig_dagster.workspace",
        "--host",
        _LOOPBACK,
        "--port",
        str(port),
    ]
    # Its successor, `dg dev`, needs a project of a layout that a user's study does not have.
    python = [sys.executable, "-W", "ignore:Function `dev_command` is superseded"]
    os.execve(sys.executable, [*python, *dev, "--log-level", "warning"], environment)
