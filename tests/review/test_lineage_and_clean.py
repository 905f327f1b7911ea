import hashlib
import json
import shutil

import pandas as pd
import pytest

import sitesig
from sitesig.errors import InputError
from sitesig.review.clean import clean
from sitesig.review.trace import trace_asset, trace_patient
from sitesig.study.file import load_study
from sitesig_dagster.runner import run_study
from tests.studies import command, edit_study, run, sql, work_done


def test_a_result_leads_to_its_files(reviewed):
    found = json.loads(command("lineage", reviewed, "outcome_bias", "--json").stdout)
    assets = [step["asset"] for step in found["steps"]]
    assert assets[0] == "outcome_bias"
    assert {"predictions", "tile_store", "clinical_sources"} < set(assets)
    assert "error_rates" not in assets
    digests = {source["source"]: source["digest"] for source in found["sources"]}
    for name in ("clinical.csv", "slides/P007.svs"):
        assert digests[name] == hashlib.sha256((reviewed.parent / name).read_bytes()).hexdigest()


def test_a_patients_roles_follow_from_their_folds(reviewed, bundle):
    roles = pd.DataFrame(trace_patient(reviewed, "a'b")["models"]).query("asset == 'model_checkpoints'")
    folds = sql(reviewed, "FROM fold_assignments WHERE patient = 'a''b'")
    tested = roles[roles.role == "tested"]
    assert set(zip(tested.what, tested.scheme, tested.fold, strict=True)) == set(
        zip(folds.outcome + ", none", folds.scheme, folds.fold, strict=True)
    )
    assert (roles.role == "trained").sum() == 2 * len(folds)
    assert (
        "12 models were trained on this patient, and 6"
        in command("lineage", bundle, "--patient", "TCGA-A1-A0SB").stdout
    )


def test_misspellings_get_a_suggestion(reviewed):
    with pytest.raises(InputError, match="Did you mean 'predictions'"):
        trace_asset(reviewed, "prediction")
    with pytest.raises(InputError, match="Did you mean 'P007'"):
        trace_patient(reviewed, "p007")


def test_cleaning_keeps_all_that_a_kept_report_needs(reviewed, tmp_path):
    study = shutil.copytree(reviewed.parent, tmp_path / "copy") / reviewed.name
    lake = study.parent / "data_lake"
    (running := lake / "files/embed_slide/.of-a-run-under-way.npy").write_text("new")
    assert {file.parent.name for file in clean(study).sizes} == {"catalog", "manifests"}
    listed = clean(study, keep_reports=1)
    assert any("embed_slide" in str(file) for file in listed.sizes)
    assert all(file.exists() for file in listed.sizes)
    assert command("clean", study, "--keep-reports", "1", "--remove").returncode == 0
    assert not any(file.exists() for file in listed.sizes)
    assert running.exists()
    assert sitesig.verify(study).failures == []


def test_after_cleaning_a_run_has_nothing_to_do(study):
    edit_study(study, conditions=["none"])
    run(study)
    assert clean(study, keep_reports=1, remove=True).sizes
    assert run(study).computed == 0


def test_a_failed_run_loses_neither_its_finished_work_nor_the_last_good_report(study, monkeypatch):
    [good] = study.parent.glob("data_lake/files/bias_report/*.html")
    edit_study(study, conditions=["grayscale"])
    monkeypatch.setattr("sitesig.pipeline.embeddings.mean_embedding", lambda *_: 1 / 0)
    assert run_study(load_study(study)).failures
    embedded = work_done(study, "embed_slide")
    clean(study, keep_reports=1, remove=True)
    assert good.exists()
    assert work_done(study, "embed_slide") == embedded
    assert len(embedded) == 3 * 36
    result = sitesig.verify(study)
    assert (result.failures, result.passed) == ([], False)
