import os
import sys
from pathlib import Path

from tests.platform.serving import history, serving, wait_until
from tests.studies import command_line, edit_table, run, sql

TIMEOUT_MS = 120_000


def test_the_ui_lists_the_command_lines_runs_and_materialises_everything(study, page):
    page.set_default_timeout(TIMEOUT_MS)
    run(study, assets=["clinical_sources"])
    edit_table(study, lambda table: table[1:])
    with history(study) as instance, serving(command_line("ui", study)) as address:
        page.goto(f"{address}/runs")
        page.get_by_text(instance.get_runs()[0].run_id[:8]).first.wait_for()
        before = {run.run_id for run in instance.get_runs()}

        page.goto(f"{address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_test_id("launch-button").click()
        [launched] = wait_until(
            lambda: [run for run in instance.get_runs() if run.run_id not in before and run.is_finished]
        )
    assert launched.is_success
    assert len(sql(study, "FROM patients")) == 35


def test_the_checkouts_workspace_loads(finished_study, page):
    line = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml"]
    environment = os.environ | {"SITESIG_STUDY": str(finished_study), "DAGSTER_DISABLE_TELEMETRY": "1"}
    with serving(line, env=environment, cwd=Path(__file__).parents[2]) as address:
        page.goto(f"{address}/assets/outcome_bias")
        description = page.get_by_text("how much accuracy survives at unseen sites").first
        description.wait_for(timeout=TIMEOUT_MS)
        assert description.is_visible()
