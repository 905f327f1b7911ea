"""A `gdc:` study from nothing to a report, against a local server of real records and generated slides."""

import shutil
import subprocess
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest

from sitesig.study.file import load_study
from sitesig.synthetic.demo import write_demo
from sitesig_dagster.runner import run_study
from tests.clinical.mock_services import MockServices
from tests.clinical.records import real_records
from tests.platform.serving import PATIENCE_SECONDS, finished_runs, history, serving, wait_until
from tests.studies import command, command_line, edit_study, run, sql, work_done, write_tcga_study

OUTCOMES = ["er_status", "ancestry", "TP53", "pam50", "pfs_3y"]


@pytest.fixture(scope="module")
def generated(real_data, tmp_path_factory):
    """Generated slides under the real names of 12 patients from each of four sites."""
    folder = tmp_path_factory.mktemp("generated")
    write_demo(folder, seed=0, sites=4, site_size=12)
    names = pd.read_csv(
        real_data / "clinical/manifests/TCGA-BRCA_diagnostic.tsv", sep="\t"
    ).filename.sort_values()
    names = names[names.str[5:7].isin(["A2", "BH", "E2", "OL"]) & ~names.str[:12].duplicated()]
    for path, name in zip(
        sorted(folder.glob("slides/*")), names.groupby(names.str[5:7]).head(12), strict=True
    ):
        path.rename(path.with_name(name))
    return folder / "slides"


@pytest.fixture
def mock(real_data, generated, tmp_path):
    slides = shutil.copytree(generated, tmp_path / "at the gdc")
    with MockServices(real_records(real_data / "clinical", ["BRCA"]), slides=slides) as running:
        yield running


def slide_ids(mock):
    return [
        key
        for key, hit in sorted(mock.records.files.items(), key=lambda item: item[1]["file_name"])
        if hit["data_format"] == "SVS"
    ]


def test_a_study_survives_faults_and_a_kill_and_fetches_no_finished_slide_twice(mock, tmp_path):
    study, ids = (
        write_tcga_study(tmp_path / "study", mock, outcomes=OUTCOMES, downloads="discard"),
        slide_ids(mock),
    )
    mock.fail("/gdc/files", 429, 500)
    mock.fail("/cbioportal/", 500, "reset")
    mock.fail(ids[0], "cut", 429, "cut")
    mock.fail(ids[1], "corrupt")
    mock.fail(ids[30], "stall")
    with subprocess.Popen(command_line("run", study)) as first:
        assert mock.stalled.wait(PATIENCE_SECONDS)
        wait_until(lambda: len(work_done(study, "visit_slide")) == 30)
        first.kill()
    finished = {key for key in ids if list((study.parent / "data_lake/downloads" / key).glob("*.svs"))} | set(
        ids[:30]
    )
    mock.requests.clear()

    second = command("run", study)
    assert second.returncode == 0, second.stderr
    assert f"Slides to download: {len(ids) - len(finished)} " in second.stderr
    assert Counter({key: mock.count(key) for key in ids}) == Counter(set(ids) - finished)
    assert len(list((study.parent / "data_lake/downloads").rglob("*.svs"))) <= 1  # the kill may strand one
    assert sql(study, "FROM slides").tiles.tolist() == [2] * 48
    assert "University of Pittsburgh" in set(sql(study, "FROM patients").site)
    assert sql(study, "FROM outcome_bias").outcome.tolist() == OUTCOMES
    assert mock.release in (study.parent / "data_lake/report.html").read_text()

    mock.fail("/gdc/status", *[503] * 8)
    assert run_study(load_study(study)).failures
    assert len(sql(study, "FROM outcome_bias")) == len(OUTCOMES)

    mock.requests.clear()
    edit_study(study, offline=True)
    assert run(study).computed == 0
    assert mock.requests == []


def test_a_slide_that_never_passes_its_checksum_fails_the_run_by_name(mock, tmp_path):
    study, bad = write_tcga_study(tmp_path / "study", mock, outcomes=["er_status"]), slide_ids(mock)[5]
    mock.fail(bad, *["corrupt"] * 3)
    [message] = run_study(load_study(study), assets=["tile_store"]).failures
    assert mock.records.files[bad]["file_name"] in message
    assert len(sql(study, "FROM tile_files")) == 47
    mock.requests.clear()
    run(study, assets=["tile_store"])
    assert mock.count("/gdc/data/") == mock.count(bad) == 1


def test_a_sample_downloads_only_its_slides_and_leaves_the_users_copies(mock, tmp_path):
    study = write_tcga_study(
        tmp_path / "study", mock, outcomes=["age"], patients_per_site=3, downloads="discard"
    )
    theirs = shutil.copytree(mock.slides, study.parent / "held", ignore=shutil.ignore_patterns("TCGA-OL*"))
    edit_study(study, cohort={"slides": "held"})
    run(study, assets=["tile_store"])
    assert len(sql(study, "FROM tile_files")) == 12
    assert sql(study, "FROM sites").large.all()
    assert mock.count("/gdc/data/") - mock.count("1b5f413e") == 3  # that one is TCGA-CDR
    assert len(list(theirs.iterdir())) == 36


def test_a_download_that_cannot_fit_is_refused_before_it_starts(mock, tmp_path, monkeypatch):
    study = write_tcga_study(tmp_path / "study", mock, outcomes=["er_status"])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    [message] = run_study(load_study(study), assets=["tile_store"]).failures
    assert "Slides to download: 48 " in message and "downloads: discard" in message
    assert not any(map(mock.count, slide_ids(mock)))


def test_the_daemon_runs_a_new_release_by_itself_and_tiles_only_its_new_slides(mock, tmp_path):
    late = sorted(mock.slides.iterdir())[:2]
    for path in late:
        path.rename(tmp_path / path.name)
    mock.publish("Data Release 45.0")
    published = {"er_status": {"standard": 0.812, "preserved": 0.765}, "site": {"standard": 0.987}}
    study = write_tcga_study(tmp_path / "study", mock, outcomes=["er_status"], published=published)
    edit_study(study, refresh={"automatic": True, "schedule": "* * * * *", "settle_seconds": 3600})
    run(study)
    tiled, [old_report] = (
        work_done(study, "visit_slide"),
        study.parent.glob("data_lake/files/bias_report/*.html"),
    )
    old_page = old_report.read_text()

    with history(study) as instance, serving(command_line("ui", study)):
        for path in late:
            (tmp_path / path.name).rename(path)
        mock.publish("Data Release 46.0")
        [refresh] = wait_until(lambda: finished_runs(instance, {"dagster/schedule_name": "gdc_release"}))
    assert refresh.is_success
    assert [by for _, by in work_done(study, "visit_slide") - tiled] == [refresh.run_id] * 2
    added = sql(study, "FROM cohort_changes WHERE change = 'added' AND kind IN ('patient', 'slide')")
    assert set(added.name) == {name for path in late for name in (path.name[:12], path.stem)}
    page = (study.parent / "data_lake/report.html").read_text()
    assert all(words in page for words in ("Data Release 46.0", "patients added", "0.765", "0.987"))
    assert old_report.read_text() == old_page
