"""A run may skip Dagster only when nothing at all has changed."""

import shutil

import pytest

from sitesig.pipeline import preview
from sitesig.pipeline.local import run_locally
from sitesig.study.file import load_study
from sitesig_dagster import runner
from sitesig_dagster.outcome import RunOutcome, run_if_needed
from tests.studies import edit_study, edit_table, write_onnx_encoder


def first(folder, pattern):
    return next(folder.glob(pattern))


CHANGES = {
    "nothing": lambda folder: None,
    "a label": lambda folder: edit_table(folder / "study.yaml", lambda table: table.assign(noise="yes")),
    "a setting": lambda folder: edit_study(folder / "study.yaml", seed=1),
    "a slide": lambda folder: shutil.copy(folder / "clinical.csv", folder / "slides/P001.svs"),
    "a new slide": lambda folder: (folder / "slides/new.svs").write_text("new"),
    "a lost table": lambda folder: (folder / "clinical.csv").unlink(),
    "the encoder": lambda folder: write_onnx_encoder(folder / "encoder.onnx", seed=1),
    "a damaged piece": lambda folder: first(folder, "data_lake/files/embed_slide/*.npy").write_text("junk"),
    "a lost catalog": lambda folder: (folder / "data_lake/catalog.duckdb").unlink(),
}


def runs_started(study, monkeypatch, outcome, between):
    started = []
    monkeypatch.setattr(runner, "run_study", lambda *_, **__: started.append(1) or outcome)
    run_if_needed(load_study(study), assets=(), cohorts=())
    between(study.parent)
    return run_if_needed(load_study(study), assets=(), cohorts=()), len(started)


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_starts_a_run(study, monkeypatch, change):
    outcome, started = runs_started(study, monkeypatch, RunOutcome(computed=2, reused=3), CHANGES[change])
    assert (started, outcome.computed, outcome.reused) == ((1, 0, 5) if change == "nothing" else (2, 2, 3))


def test_a_launch_that_computes_nothing_is_no_change(study, monkeypatch):
    def launch(folder):
        run_locally(load_study(folder), {"study_summary", "bias_report", "catalog"})

    assert runs_started(study, monkeypatch, RunOutcome(), launch)[1] == 1


@pytest.mark.parametrize("outcome", [RunOutcome(postponed=1), RunOutcome(failures={"lost": 1})])
def test_unfinished_work_is_tried_again(study, monkeypatch, outcome):
    assert runs_started(study, monkeypatch, outcome, CHANGES["nothing"])[1] == 2


def test_a_preview_plans_nothing_until_something_changes(study, monkeypatch):
    monkeypatch.setattr(runner, "run_study", lambda *_, **__: RunOutcome())
    run_if_needed(load_study(study), assets=(), cohorts=())
    with monkeypatch.context() as patch:
        patch.setattr(preview, "own_reason", lambda *_: "planned")
        assert preview.preview_study(load_study(study)) == []
    CHANGES["a label"](study.parent)
    assert preview.preview_study(load_study(study))[0]["asset"] == "clinical_sources"
