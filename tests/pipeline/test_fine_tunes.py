import json
import os
import signal
import subprocess

import numpy as np
import pytest

import sitesig
from sitesig.errors import InputError
from sitesig.lake.tables import TABLES
from sitesig.models.runtime import import_keras
from sitesig.pipeline import fine_tunes, training
from sitesig.pipeline.scope import Scope
from sitesig.slides.tile_file import read_tiles
from sitesig.study.file import load_study
from tests.platform.serving import wait_until
from tests.studies import command, command_line, edit_study, run, sql, work_done, write_fine_tuned_study


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """A study that was killed in its second model, and what it had stored and said before it went on."""
    path = write_fine_tuned_study(tmp_path_factory.mktemp("tuned"))
    edit_study(path, conditions=["none"], mosaics=["none"])
    lake = path.parent / "data_lake"
    process = subprocess.Popen(command_line("run", path), start_new_session=True)

    def stopped_in_a_later_model():
        assert process.poll() is None
        done = {record.stem for record in lake.glob("files/fine_tune/[!.]*.json")}
        return done and [one for one in lake.glob("partial/*/checkpoint.npz") if one.parent.name not in done]

    try:
        [checkpoint] = wait_until(stopped_in_a_later_model, every=0.005)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    # A mark that only a run which goes on from this checkpoint can carry into its curve.
    with np.load(checkpoint) as saved:
        arrays = dict(saved)
    first, *others = json.loads(str(arrays["curve"]))
    np.savez(checkpoint, **arrays | {"curve": json.dumps([first | {"loss": -1}, *others])})
    before = work_done(path, "fine_tune")
    estimate = json.loads(command("run", path, "--dry-run", "--json").stdout)["fine_tuning"]
    run(path)
    return path, before, estimate


def test_a_killed_fine_tune_goes_on_and_finished_ones_are_kept(resumed):
    path, before, estimate = resumed
    assert before < work_done(path, "fine_tune")
    assert (estimate["models"], estimate["upper_bound"]) == (9 - len(before), False)
    curves = sql(path, "FROM training_curves")
    assert (len(curves), (curves.loss == -1).sum()) == (9 * 3, 1)
    assert not list(path.parent.glob("data_lake/partial/*"))
    assert run(path).computed == 0


def test_a_network_that_another_run_finished_meanwhile_is_not_trained_again(resumed, monkeypatch):
    scope, trained = Scope(load_study(resumed[0]), "demo"), []
    monkeypatch.setattr(training, "_train", lambda *arguments: trained.append(arguments))
    assert (list(fine_tunes.compute(scope, fine_tunes.plan(scope))), trained) == ([None] * 9, [])


def test_it_fills_the_tables_that_heads_fill(resumed, finished_study):
    for table in (
        one.name for one in TABLES if one.asset in ("predictions", "site_prediction", "outcome_bias")
    ):
        ours, heads = (sql(path, f"FROM {table}") for path in (resumed[0], finished_study))
        assert len(ours)
        assert list(ours) == list(heads)
    assert sql(resumed[0], "FROM outcome_bias").signal_test.tolist() == ["fixed_scores"]


def test_a_score_is_plain_kerass_mean_over_a_patient_that_it_never_saw(resumed):
    path, lake = resumed[0], resumed[0].parent / "data_lake"
    rows = sql(
        path,
        """SELECT m.file AS network, record, t.file AS tiles, patient, score FROM predictions
        JOIN model_checkpoints m USING (outcome, condition, scheme, fold) JOIN tile_files t USING (patient)
        WHERE scheme = 'preserved' AND fold = 2 AND class = 'yes'""",
    )
    network = import_keras().saving.load_model(lake / rows.network[0])
    expected = [network.predict_on_batch(next(read_tiles(lake / file)))[:, 1].mean() for file in rows.tiles]
    np.testing.assert_allclose(rows.score, expected, atol=1e-5)
    trained_on = json.loads((lake / f"files/{rows.record[0]}.json").read_text())["facts"]["trained_on"]
    assert sorted([*trained_on, *rows.patient]) == sorted(sql(path, "FROM patients").patient)


def test_each_networks_map_shows_its_held_out_patients(resumed):
    query = (
        "SELECT DISTINCT outcome, fold FROM activation_maps JOIN fold_assignments USING (outcome, patient)"
    )
    folds = sql(resumed[0], f"{query} WHERE scheme = 'standard' ORDER BY ALL")
    assert folds.to_numpy().tolist() == [["biology_only", 1], ["site", 1]]


def test_networks_score_new_slides(resumed, tmp_path):
    result = sitesig.predict(resumed[0], resumed[0].parent / "slides/P001.svs", out=tmp_path)
    assert result.scores.score.sum() == pytest.approx(1, abs=1e-5)
    assert set(result.scores.models) == {1}


def test_a_dry_run_counts_and_times_before_any_slide_is_read(tmp_path):
    from sitesig.pipeline.estimate import estimate_training

    path = write_fine_tuned_study(tmp_path)
    edit_study(path, conditions=["none", "macenko"])
    estimate = estimate_training(load_study(path), ["demo"])
    assert (estimate.models, estimate.upper_bound) == (18, True)
    tiles = 18 * 36 * 4 * (3 * 2 / 3 + 1 / 9)
    assert estimate.hours == pytest.approx(tiles / estimate.tiles_per_second / 3600)
    assert not (tmp_path / "data_lake").exists()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"encoder": "a.onnx", "training": "finetune"}, "cannot be fine-tuned"),
        ({"finetune": {"epochs": 2}}, "no effect without"),
        ({"training": "finetune", "finetune": {"epoch": 2}}, "Did you mean 'epochs'"),
    ],
)
def test_what_cannot_be_trained_is_refused(study, model, message):
    edit_study(study, model=model)
    with pytest.raises(InputError, match=message):
        load_study(study)


def test_its_bundle_verifies(resumed, tmp_path):
    assert sitesig.verify(sitesig.export(resumed[0], tmp_path / "bundle.zip")).passed
