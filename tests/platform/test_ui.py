import os
import sys
from pathlib import Path

import dagster as dg

from sitesig.pipeline.graph import select_assets
from sitesig.study.file import load_study
from tests.platform.serving import history, serving, wait_until
from tests.studies import command, command_line, edit_table, sql

TIMEOUT_MS = 120_000


def test_the_ui_lists_the_command_lines_runs_and_materialises_everything(study, page):
    page.set_default_timeout(TIMEOUT_MS)
    # In a process of its own, since Playwright's event loop would disturb Dagster's.
    assert command("run", study, "--select", "clinical_sources").returncode == 0
    edit_table(study, lambda table: table[1:])
    with history(study) as instance, serving(command_line("ui", study)) as address:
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
