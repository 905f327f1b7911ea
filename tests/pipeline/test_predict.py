import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from sklearn.metrics import roc_auc_score

import sitesig
from sitesig.errors import InputError
from sitesig.synthetic.demo import write_demo
from tests.studies import command, edit_study, run, sql


def test_a_slide_of_the_study_gets_its_out_of_fold_score_whatever_its_name(study, tmp_path):
    edit_study(study, tiles={"px": 112, "um": 128, "max_per_slide": None})
    run(study, assets=["predictions"])
    (new := tmp_path / "new").mkdir()
    shutil.copy(study.parent / "slides/P007.svs", new / "=1+1 <b>.svs")
    (new / "broken.svs").write_text("junk")
    result = command("predict", study, new, "--outcome", "biology_only", "--out", tmp_path / "out")
    assert result.returncode == 0
    assert "left out broken" in result.stderr
    scores = pd.read_csv(tmp_path / "out/predictions.csv")
    assert scores.slide.tolist() == ["'=1+1 <b>", "'=1+1 <b>", "broken"]
    place = "patient = 'P007' AND outcome = 'biology_only' AND condition = 'none' AND scheme = 'preserved'"
    expected = sql(study, f"FROM predictions WHERE {place} ORDER BY class").score
    np.testing.assert_allclose(scores.score[:2], expected, atol=1e-4)
    assert Image.open(tmp_path / "out" / scores.heat_map[0]).width > 600


def test_another_scan_of_a_training_patient_is_not_scored_by_their_models(finished_study, tmp_path):
    (tmp_path / "P001.svs").write_bytes((finished_study.parent / "slides/P002.svs").read_bytes() + b"x")
    result = sitesig.predict(finished_study, tmp_path / "P001.svs", out=tmp_path / "out")
    assert set(result.scores.models) == {1}


def test_earlier_results_give_way_only_to_new_scores(finished_study, tmp_path):
    (tmp_path / "bad.svs").write_text("junk")
    slides, out = finished_study.parent / "slides", tmp_path / "out"
    for slide, kept in (
        (slides / "P001.svs", "P001"),
        (tmp_path / "bad.svs", "P001"),
        (slides / "P002.svs", "P002"),
    ):
        sitesig.predict(finished_study, slide, out=out, outcomes=["noise"])
        assert set(pd.read_csv(out / "predictions.csv").slide) == {kept}
        assert [file.name for file in out.rglob("*.png")] == [f"0001-{kept}.png"]


def test_an_external_cohort_is_scored_by_every_fold_and_judged(study, tmp_path):
    write_demo(study.parent / "other", seed=1, sites=2, site_size=4)
    table = pd.read_csv(study.parent / "other/clinical.csv").assign(site="Elsewhere")
    for name in table.slide:
        (study.parent / "other/slides" / name).rename(study.parent / f"other/slides/X{name}")
    table[["patient", "slide"]] = "X" + table[["patient", "slide"]]
    table.to_csv(study.parent / "other/clinical.csv", index=False)
    other = {"tables": "other/clinical.csv", "slides": "other/slides", "outcomes": "biology_only"}
    edit_study(study, cohorts=yaml.safe_load(study.read_text())["cohorts"] | {"other": other})
    run(study, cohorts=["other"], assets=["tile_store"])
    result = sitesig.predict(study, on="other", outcomes=["biology_only"], out=tmp_path / "out")
    assert set(result.scores.models) == {3}
    yes = result.scores[result.scores["class"] == "yes"].merge(table, on="patient")
    assert result.accuracy.auroc[0] == pytest.approx(roc_auc_score(yes.biology_only == "yes", yes.score))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcomes": ["biology"]}, "Did you mean 'biology_only'"),
        ({"condition": "macenko"}, "no condition 'macenko'"),
        ({"out": "."}, "holds files of yours"),
        ({"out": "slides/maps"}, "taken for slides"),
        ({"slides": "absent.svs"}, "no slide at"),
        ({"on": "demo"}, "not both"),
    ],
)
def test_mistakes_are_named(finished_study, monkeypatch, options, message):
    monkeypatch.chdir(finished_study.parent)
    with pytest.raises(InputError, match=message):
        sitesig.predict(finished_study, **{"slides": "slides/P001.svs", "out": "unwritten"} | options)
