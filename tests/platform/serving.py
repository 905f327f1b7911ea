"""Starting Dagster's UI and daemon on loopback, and waiting for what they do."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import dagster as dg

from sitesig.study.file import load_study
from sitesig_dagster.instance import dagster_home

PATIENCE_SECONDS = 300


def wait_until(condition, every=0.5):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(every)
    return result


@contextmanager
def serving(line, **options):
    """Run a command line that takes --port, and yield its address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([*line, "--port", str(port)], start_new_session=True, **options)

    def listens():
        assert process.poll() is None, "the server stopped"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def history(study):
    return dg.DagsterInstance.from_config(str(dagster_home(load_study(study))))


def finished_runs(instance, tags):
    return [run for run in instance.get_runs(dg.RunsFilter(tags=tags)) if run.is_finished]


def open_quietly(page, address):
    """Load a page that must ask for nothing else, and log nothing."""
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert complaints == []
    return page
