"""However a run is stopped or crowded, the next gives an undisturbed run's tables, and they verify."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys

import dagster as dg
import duckdb
import pytest

from tests.platform.serving import wait_until
from tests.studies import assert_undisturbed, command, command_line, run

ROUNDS = int(os.environ.get("SITESIG_TEST_FAULTS", 1))


def ending(process):
    said = process.communicate()[1]
    assert "Traceback" not in said, said
    return process.returncode, said


def kill(process, study, rng):
    process.kill()
    assert ending(process)[0] == -signal.SIGKILL


def ctrl_c(process, study, rng):
    os.killpg(process.pid, signal.SIGINT)
    code, said = ending(process)
    assert code == 130, said


def full_disk(process, study, rng):
    """The system refuses to let any file grow, whichever library writes it."""
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (rng.choice([0, 2_000, 50_000]),) * 2)
    code, said = ending(process)
    assert code == 1 and re.search("File too large|disk may be full", said), said


def second_run(process, study, rng):
    other = command("run", study)
    code, said = ending(process)
    assert (code, other.returncode) == (0, 0), said + other.stderr


def random_moment(finished_study, rng):
    """The count of files when some kind of work, chosen at random, has written a random share of its own."""
    written = sorted(
        finished_study.parent.glob("data_lake/files/*/*"), key=lambda one: one.stat().st_mtime_ns
    )
    # The catalog's record is a run's last write, so a fault after it would be too late.
    kind = rng.choice(sorted({file.parent.name for file in written} - {"catalog"}))
    return rng.choice([number for number, file in enumerate(written, start=1) if file.parent.name == kind])


def emptied(study):
    """The study as before any run, but for an empty catalog that a reader can hold open."""
    for made in ("data_lake", ".sitesig"):
        shutil.rmtree(study.parent / made, ignore_errors=True)
    (catalog := study.parent / "data_lake/catalog.duckdb").parent.mkdir()
    duckdb.connect(catalog).close()
    return duckdb.connect(catalog, read_only=True)


def records(files):
    """Each names the run that did its work, so work that is done again changes it."""
    return {file: file.read_text() for file in files.glob("*/[!.]*.json") if file.suffixes == [".json"]}


def start(study):
    return subprocess.Popen(
        command_line("run", study), start_new_session=True, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("fault", [kill, ctrl_c, full_disk, second_run])
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_fault_at_a_random_moment_loses_nothing(study, finished_study, fault, seed):
    rng = random.Random(f"{fault.__name__} {seed}")
    moment = random_moment(finished_study, rng)
    with emptied(study) as reader, start(study) as process:
        files = study.parent / "data_lake/files"
        wait_until(lambda: process.poll() is not None or len(list(files.glob("*/*"))) >= moment, 0.02)
        fault(process, study, rng)
        finished = records(files)
        run(study)
        assert finished.items() <= records(files).items()
        assert reader.sql("SHOW TABLES").fetchall() == []
    assert_undisturbed(study, finished_study)


LOSES_AN_INTERRUPT = """
import ctypes, signal, weakref
from sitesig.pipeline import progress
from sitesig_dagster.cli.main import main

def report(*_):
    progress.report = lambda *_: None
    {}

progress.report = report
main()
"""


@pytest.mark.parametrize(
    "strike",
    [
        "weakref.finalize(set(), signal.raise_signal, signal.SIGINT)",
        "ctypes.pythonapi.PyRun_SimpleString(b'signal.raise_signal(signal.SIGINT)')",
    ],
    ids=["finaliser", "native"],
)
def test_ctrl_c_stops_a_run_even_in_code_that_discards_exceptions(study, strike):
    line = [sys.executable, "-c", LOSES_AN_INTERRUPT.format(strike), "run", study]
    with emptied(study), subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        assert ending(process)[0] == 130


def test_a_discarded_ctrl_c_stops_a_command_without_dagster_too(finished_study):
    script = LOSES_AN_INTERRUPT.format("weakref.finalize(set(), signal.raise_signal, signal.SIGINT)")
    line = [sys.executable, "-c", script, "verify", finished_study]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        assert ending(process)[0] == 130


def test_ctrl_c_after_a_cohorts_last_step_stops_the_study(study, monkeypatch):
    handle, ended = dg.DagsterInstance.handle_new_event, []

    def strike_at_the_end(instance, event, **options):
        handle(instance, event, **options)
        if event.dagster_event_type == dg.DagsterEventType.RUN_SUCCESS:
            ended.append(event.run_id)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", strike_at_the_end)
    with pytest.raises(KeyboardInterrupt):
        run(study, assets=["patients"])
    assert len(ended) == 1


def test_two_first_runs_that_start_together_both_finish(study, finished_study):
    with emptied(study), start(study) as process:
        second_run(process, study, None)
    assert_undisturbed(study, finished_study)
