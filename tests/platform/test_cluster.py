"""Real Redis, PostgreSQL and Celery workers, all on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from sitesig_dagster.cluster.services import unserved
from tests.manual import typed
from tests.platform.serving import history, wait_until
from tests.studies import command, command_line, edit_study, run, sql, write_fine_tuned_study

SERVICES = Path(__file__).parents[2] / "deploy/services.sh"
RESULTS = ("predictions", "training_curves", "site_prediction", "slides")
SELECTED = ("--select", "site_prediction")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@pytest.fixture
def services(monkeypatch):
    if not shutil.which("redis-server"):
        pytest.skip("Redis and PostgreSQL are not installed")
    # Not under tmp_path, which PostgreSQL's own user could not enter.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        ports = {"REDIS_PORT": free_port(), "POSTGRES_PORT": free_port(), "BIND": "127.0.0.1"}
        subprocess.run([SERVICES, "start", folder], env=os.environ | ports, check=True)
        try:
            for line in Path(folder, "env").read_text().splitlines():
                monkeypatch.setenv(*line.removeprefix("export ").split("=", 1))
            yield Path(folder, "password").read_text()
        finally:
            subprocess.run([SERVICES, "stop", folder], check=True)
            wait_until(lambda: not Path(folder, "redis.pid").exists())


@contextmanager
def started(*arguments, **options):
    process = subprocess.Popen(command_line(*arguments), start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def assert_same_tables(first, second, tables):
    for table in tables:
        ours, theirs = (sql(study, f"FROM {table} ORDER BY ALL") for study in (first, second))
        assert len(ours)
        pd.testing.assert_frame_equal(ours, theirs)


def test_workers_give_one_processs_tables_although_one_is_killed(services, tmp_path):
    alone = write_fine_tuned_study(tmp_path / "alone")
    spread = shutil.copytree(alone.parent, tmp_path / "spread") / alone.name
    edit_study(spread, execution="celery")
    trained = spread.parent / "data_lake/files/fine_tune"
    gpu_worker = ("worker", "--queue", "gpu", "--allow-cpu", "--lease", "12")
    with ExitStack() as stack:
        stack.enter_context(started(*typed("worker --queue cpu"), "--lease", "12"))
        wait_until(lambda: not unserved(["cpu"]))
        assert "No worker serves the queue gpu" in command("run", spread).stderr
        doomed = stack.enter_context(started(*gpu_worker))
        wait_until(lambda: not unserved(["gpu"]))
        running = stack.enter_context(started("run", spread, *SELECTED))
        wait_until(lambda: running.poll() is not None or list(trained.glob("[!.]*.json")), every=0.02)
        os.killpg(doomed.pid, signal.SIGKILL)
        finished_before = {path: path.stat().st_mtime_ns for path in trained.glob("[!.]*.json")}
        stack.enter_context(started(*gpu_worker))
        run(alone, assets=SELECTED[1:])
        assert running.wait(timeout=600) == 0
    assert 0 < len(finished_before) < len(list(trained.glob("[!.]*.json")))
    assert all(path.stat().st_mtime_ns == time for path, time in finished_before.items())
    assert_same_tables(alone, spread, RESULTS)

    with history(spread) as instance:
        events = [entry for one in instance.get_runs() for entry in instance.all_logs(one.run_id)]
    assert not any(services in str(entry) for entry in events)
    workers = [
        (entry.step_key, entry.dagster_event.engine_event_data.metadata["Celery worker"].value)
        for entry in events
        if entry.dagster_event_type == dg.DagsterEventType.ENGINE_EVENT
        and "in celery worker" in entry.message
    ]
    on_gpu = {step.partition(".")[2] for step, worker in workers if worker.startswith("gpu-")}
    assert on_gpu == {
        f"{asset}_{op}" for asset in ("tile_embeddings", "model_checkpoints") for op in ("plan", "map[00000]")
    }
    # Only the killed step ran twice, although others outlasted the lease.
    steps = pd.Series([step for step, _ in workers])
    assert list(steps[steps.duplicated()]) == ["model_checkpoints.model_checkpoints_map[00000]"]


def test_several_processes_give_one_processs_tables(finished_study, study):
    shutil.rmtree(study.parent / "data_lake")
    edit_study(study, execution="processes")
    assert command("run", study, "--select", "tile_embeddings").returncode == 0
    assert_same_tables(finished_study, study, ["embedding_files", "slides"])


def test_a_gpu_worker_without_a_gpu_says_so_and_stops():
    result = command(*typed("worker --queue gpu"), "--device", "99", timeout=120)
    assert result.returncode == 1
    assert "finds no GPU" in result.stderr


def test_missing_services_are_named_without_their_passwords(study, monkeypatch):
    edit_study(study, execution="celery")
    monkeypatch.delenv("SITESIG_BROKER_URL", raising=False)
    assert "SITESIG_BROKER_URL is not set" in command("run", study).stderr
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for variable, scheme in (("SITESIG_BROKER_URL", "redis"), ("SITESIG_POSTGRES_URL", "postgresql")):
            monkeypatch.setenv(variable, f"{scheme}://:hunter2@127.0.0.1:{closed.getsockname()[1]}/0")
        message = command("run", study).stderr
    assert "Redis does not answer" in message
    assert "hunter2" not in message
