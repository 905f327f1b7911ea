import os
import signal
import sys
from pathlib import Path

import dagster as dg
import psutil
import pytest

from sitesig.pipeline.graph import select_assets
from sitesig.study.file import load_study
from tests.clinical.mock_services import MockServices
from tests.clinical.records import generated_records
from tests.manual import typed
from tests.platform.serving import history, open_quietly, serving, wait_until
from tests.studies import command, command_line, edit_study, edit_table, sql, write_tcga_study

TIMEOUT_MS = 120_000
HOSTILE = "<script>alert(1)</script> a'b"


def test_the_ui_lists_the_command_lines_runs_and_materialises_everything(study, page, tmp_path):
    page.set_default_timeout(TIMEOUT_MS)
    # In a process of its own, since Playwright's event loop would disturb Dagster's.
    assert command("run", study, "--select", "clinical_sources").returncode == 0
    edit_table(study, lambda table: table[1:].replace({"Site A": HOSTILE}))
    (tmp_path / "demo").symlink_to(study.parent)
    with history(study) as instance, serving(command_line(*typed("sitesig ui")), cwd=tmp_path) as address:
        page.goto(f"{address}/runs")
        page.get_by_text(instance.get_runs()[0].run_id[:8]).first.wait_for()
        before = {run.run_id for run in instance.get_runs()}

        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("All", exact=True).click()
        dialog.get_by_role("button", name="Launch").click()

        def ended():
            runs = [run for run in instance.get_runs() if run.run_id not in before]
            last = any(
                dg.AssetKey("catalog") in (run.asset_selection or ()) and run.is_finished for run in runs
            )
            return runs if last or any(run.is_failure for run in runs) else None

        launched = wait_until(ended)

        page.goto(f"{address}/assets/fold_assignments?view=checks")
        page.get_by_text("No patient may be in two folds").wait_for()
        page.get_by_text("Passed", exact=True).wait_for()
        page.goto(f"{address}/assets/patients")
        page.get_by_text(HOSTILE).first.wait_for()

        page.goto(f"{address}/assets/bias_report")
        with page.expect_popup() as opened:
            page.get_by_role("link", name="/report").click()
        assert open_quietly(opened.value, opened.value.url).get_by_text("35 patients come from").count() == 1
    assert all(run.is_success for run in launched)
    assert len({key for run in launched for key in run.asset_selection}) == len(
        select_assets(load_study(study), [])
    )
    assert len(sql(study, "FROM patients")) == 35


def test_the_checkouts_workspace_loads(finished_study, page):
    line = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"]
    environment = os.environ | {"SITESIG_STUDY": str(finished_study), "DAGSTER_DISABLE_TELEMETRY": "1"}
    with serving(line, env=environment, cwd=Path(__file__).parents[2]) as address:
        page.goto(f"{address}/assets/outcome_bias")
        description = page.get_by_text("how much accuracy survives at unseen sites").first
        description.wait_for(timeout=TIMEOUT_MS)
        assert description.is_visible()


def test_the_schedule_is_switched_on_in_the_ui_but_not_by_a_reviewer(tmp_path, page):
    page.set_default_timeout(TIMEOUT_MS)
    with MockServices(generated_records()) as mock:
        study = write_tcga_study(tmp_path / "study", mock, outcomes=["age"])
        edit_study(study, refresh={"schedule": "0 3 1 1 *"})
        switch = page.locator("input[type=checkbox]").last

        with serving(command_line("ui", study, "--read-only")) as address:
            page.goto(f"{address}/locations/sitesig/schedules/gdc_release")
            page.get_by_text("Asks the GDC for its release").first.wait_for()
            assert switch.is_disabled()
            page.goto(f"{address}/assets/bias_report")
            assert page.get_by_role("button", name="Materialize").first.is_disabled()
            assert page.request.get(f"{address}/report").status == 404
            assert page.request.get(address, headers={"Host": "elsewhere.test"}).status == 400

        with history(study) as instance, serving(command_line("ui", study)) as address:
            page.goto(f"{address}/locations/sitesig/schedules/gdc_release")
            page.get_by_text("Asks the GDC for its release").first.wait_for()
            switch.locator("..").click()
            [state] = wait_until(lambda: [one for one in instance.all_instigator_state() if one.is_running])
    assert state.instigator_name == "gdc_release"


@pytest.mark.parametrize("stopping_signal", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_server_alone_stops_it_and_its_daemon(study, stopping_signal):
    pid = study.with_name("pid")
    script = ["bash", "-c", '"$@" & echo $! >"$0"; wait', pid, *command_line("ui", study)]
    with serving(script), history(study) as instance:
        wait_until(instance.get_daemon_heartbeats)
        server = psutil.Process(int(pid.read_text()))
        [daemon] = [child for child in server.children() if "sitesig_dagster.daemon" in child.cmdline()]
        server.send_signal(stopping_signal)
        assert wait_until(lambda: has_ended(server) and has_ended(daemon))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
