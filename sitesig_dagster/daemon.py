"""Dagster's daemon, for as long as the process that started it lives, however that one ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from threading import Thread


def start_daemon(workspace: Path) -> subprocess.Popen[bytes]:
    """The daemon stops when its standard input closes, as it does at the end of a `with` block."""
    quiet = ["--log-level", "warning", "--code-server-log-level", "warning"]
    line = [sys.executable, "-m", __name__, "run", "-w", str(workspace), *quiet]
    return subprocess.Popen(line, stdin=subprocess.PIPE)


def _stop_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    from dagster._daemon.cli import cli

    Thread(target=_stop_when_input_closes, daemon=True).start()
    cli(obj={})
