"""However a run is stopped or crowded, the next gives an undisturbed run's tables, and they verify."""

import errno
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from sitesig.study.file import load_study
from sitesig_dagster.runner import run_study
from tests.platform.serving import wait_until
from tests.studies import assert_undisturbed, command, command_line, run

KILLS = int(os.environ.get("SITESIG_TEST_KILLS", 1))


@pytest.fixture
def fresh(study):
    shutil.rmtree(study.parent / "data_lake")
    return study


def stop_after(study, pieces, stopping_signal):
    process = subprocess.Popen(
        command_line("run", study), start_new_session=True, stderr=subprocess.PIPE, text=True
    )
    wait_until(
        lambda: process.poll() is not None or len(list(study.parent.glob("data_lake/files/*/*"))) >= pieces,
        0.002,
    )
    process.send_signal(stopping_signal)
    return process.communicate()[1], process.returncode


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_a_random_moment_loses_nothing(fresh, finished_study, seed):
    """The moment is when some kind of work, chosen at random, has written a random share of its files."""
    rng, lake = random.Random(seed), finished_study.parent / "data_lake"
    written = sorted(lake.glob("files/*/*"), key=lambda file: file.stat().st_mtime_ns)
    kind = rng.choice(sorted({file.parent.name for file in written} - {"catalog", "bias_report"}))
    moment = rng.choice([number for number, file in enumerate(written, start=1) if file.parent.name == kind])
    assert stop_after(fresh, moment, signal.SIGKILL)[1] == -signal.SIGKILL
    run(fresh)
    assert_undisturbed(fresh, finished_study)


def test_ctrl_c_stops_quietly_and_loses_nothing(fresh, finished_study):
    said, code = stop_after(fresh, 60, signal.SIGINT)
    assert (code, "Traceback" in said) == (130, False)
    run(fresh)
    assert_undisturbed(fresh, finished_study)


def test_a_full_disk_is_named_and_loses_nothing(fresh, finished_study, monkeypatch):
    rename, room = Path.replace, iter(range(300))

    def until_full(path, target):
        if "files" in path.parts and next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(target))
        return rename(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", until_full)
        failures = run_study(load_study(fresh)).failures
    assert failures
    assert all("No space left on device" in message for message in failures)
    assert run(fresh).reused > 30
    assert_undisturbed(fresh, finished_study)


def test_two_runs_at_once_both_finish(fresh, finished_study):
    shutil.rmtree(fresh.parent / ".sitesig", ignore_errors=True)
    with subprocess.Popen(command_line("run", fresh)) as other:
        result = command("run", fresh)
    assert (result.returncode, other.returncode) == (0, 0), result.stderr
    assert_undisturbed(fresh, finished_study)
