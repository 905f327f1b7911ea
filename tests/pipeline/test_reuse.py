"""Exactly what depends on a change is computed again."""

import json
import shutil
import subprocess
from unittest.mock import Mock

import duckdb
import pandas as pd
import pytest

from sitesig.lake.tables.clinical import PATIENTS
from sitesig.pipeline import heads, patients, visits
from sitesig.pipeline.preview import preview_study
from sitesig.pipeline.scope import Scope
from sitesig.study.file import load_study
from sitesig.synthetic.demo import write_demo
from sitesig_dagster.outcome import run_if_needed
from tests.studies import command_line, edit_study, edit_table, run, sql, work_done, write_onnx_encoder

HEAVY = ("visit_slide", "measure_slide", "embed_slide", "fit_heads", "weigh_evidence")


def computed_by_next_run(study):
    before = {operation: work_done(study, operation) for operation in HEAVY}
    run(study)
    return [len(work_done(study, operation) - before[operation]) for operation in HEAVY]


def flip_first_noise_label(table):
    table.loc[0, "noise"] = {"yes": "no", "no": "yes"}[table.loc[0, "noise"]]
    return table


def test_a_second_run_computes_nothing_even_after_the_study_has_moved(study):
    assert preview_study(load_study(study)) == []
    outcome = run(study)
    assert outcome.computed == 0
    assert outcome.reused > 36 * 4


def test_a_recalled_read_gives_the_same_manifest_and_ends_when_its_table_or_a_setting_changes(study):
    read = Mock(side_effect=lambda scope: (scope.settings.seed, len(scope.frame(PATIENTS))))

    def recalled():
        scope = Scope(load_study(study), "demo")
        return scope.recall(read), scope.publish("example", scope.derive("example", 1, dict))

    def run_elsewhere():
        """A run in this process would free what is recalled, stale or not."""
        subprocess.run(command_line("run", study, "--select", "patients"), check=True)

    value, manifest = recalled()
    assert (value, manifest.settings, [one[1] for one in manifest.upstream]) == (
        (0, 36),
        {"seed": 0},
        ["patients"],
    )
    assert (recalled(), read.call_count) == ((value, manifest), 1)
    edit_table(study, lambda table: table[1:])
    run_elsewhere()
    assert recalled()[0] == (0, 35)
    edit_study(study, seed=1)
    run_elsewhere()
    assert recalled()[0] == (1, 35)
    edit_study(study, folds=2)  # which changes no table that was read
    assert (recalled()[0], read.call_count) == ((1, 35), 4)


def test_a_changed_label_refits_only_that_outcome_while_a_reader_is_open(study):
    edit_table(study, flip_first_noise_label)
    with duckdb.connect(study.parent / "data_lake/catalog.duckdb", read_only=True) as reader:
        assert computed_by_next_run(study) == [0, 0, 0, 2, 2]
        assert reader.sql("SELECT count(*) FROM patients").fetchall() == [(36,)]


@pytest.mark.parametrize(
    ("module", "function", "is_noticed"), [(patients, "_read_sources", True), (heads, "compute", False)]
)
def test_a_label_replaced_during_a_run_refits_only_its_outcome_in_the_next(
    study, monkeypatch, module, function, is_noticed
):
    """Before the table is read the run stops; after it, the run ends on the labels that it read."""
    original, undisturbed = getattr(module, function), sql(study, "FROM labels")

    def replace_label_first(*arguments):
        edit_table(study, flip_first_noise_label)
        return original(*arguments)

    edit_table(study, lambda table: table.assign(site_only=table["site_only"].to_numpy()[::-1]))
    with monkeypatch.context() as patch:
        patch.setattr(module, function, replace_label_first)
        failures = run_if_needed(load_study(study), assets=(), cohorts=()).failures
    assert any("changed during the run" in message for message in failures) == is_noticed
    before = work_done(study, "fit_heads")
    assert not run_if_needed(load_study(study), assets=(), cohorts=()).failures
    assert len(work_done(study, "fit_heads") - before) == (4 if is_noticed else 2)
    labels = sql(study, "FROM labels")
    assert labels[(labels.label != undisturbed.label) & (labels.outcome == "noise")].patient.tolist() == [
        "P001"
    ]


def test_a_new_column_adds_exactly_its_rows(study):
    before = sql(study, "FROM predictions")
    edit_table(study, lambda table: table.assign(grade=["low", "high"] * 18))
    assert computed_by_next_run(study) == [0, 0, 0, 0, 0]
    edit_study(
        study, cohort={"outcomes": [*load_study(study).settings.cohorts["demo"].outcome_names, "grade"]}
    )
    assert computed_by_next_run(study) == [0, 0, 0, 2, 2]
    pd.testing.assert_frame_equal(sql(study, "FROM predictions WHERE outcome != 'grade'"), before)
    assert sql(study, "FROM predictions WHERE outcome = 'grade'").patient.nunique() == 36


def test_reordered_rows_change_no_result(study):
    edit_table(study, lambda table: table[::-1])
    assert computed_by_next_run(study) == [0, 0, 0, 0, 0]


def test_a_slide_replaced_under_its_name_is_the_only_one_tiled_again(study, tmp_path):
    write_demo(tmp_path / "other", seed=1, sites=1, site_size=1)
    shutil.copy2(tmp_path / "other/slides/P001.svs", study.parent / "slides/P005.svs")
    assert preview_study(load_study(study))[0]["asset"] == "slide_manifest"
    assert computed_by_next_run(study)[:3] == [1, 1, 2]


def test_new_weights_under_the_same_name_embed_again_but_tile_nothing(study):
    write_onnx_encoder(study.parent / "encoder.onnx", seed=1)
    assert computed_by_next_run(study)[:3] == [0, 0, 72]


def test_a_damaged_lake_file_is_computed_again_to_the_same_result(study):
    before = sql(study, "FROM outcome_bias")
    (study.parent / "data_lake" / sql(study, "FROM tile_files").file[3]).write_bytes(b"damaged")
    (study.parent / "data_lake/catalog.duckdb").write_bytes(b"damaged")
    assert computed_by_next_run(study) == [1, 0, 0, 0, 0]
    pd.testing.assert_frame_equal(sql(study, "FROM outcome_bias"), before)


def test_a_cohort_that_shrinks_has_exactly_its_new_rows_and_the_old_report_stays(study):
    [report] = (study.parent / "data_lake/files/bias_report").glob("*.html")
    content = report.read_bytes()
    edit_study(study, cohort={"slides": None, "outcomes": ["noise"]})
    run(study)
    assert sql(study, "FROM tiles").empty
    assert sql(study, "SELECT DISTINCT outcome, verdict FROM outcome_bias").to_numpy().tolist() == [
        ["noise", "not_assessable"]
    ]
    assert report.read_bytes() == content


def test_swapping_two_encoders_swaps_their_results(study):
    write_onnx_encoder(study.parent / "other.onnx", seed=1)
    means = []
    for first, second in (("encoder.onnx", "other.onnx"), ("other.onnx", "encoder.onnx")):
        edit_study(
            study, conditions=["none"], model={"encoder": first}, other_encoders={"b": {"encoder": second}}
        )
        run(study, assets=["tile_embeddings"])
        means.append(sql(study, "FROM embedding_files WHERE slide = 'P001'").set_index("condition").sha256)
    assert means[0]["none"] == means[1]["b"] != means[1]["none"]


def test_a_fallback_resolution_tiles_no_slide_that_has_its_own(study):
    edit_study(study, cohort={"mpp": 0.5})
    assert computed_by_next_run(study) == [0, 0, 0, 0, 0]


def test_two_studies_in_one_folder_share_work_but_not_results(study):
    second = shutil.copy(study, study.with_name("second.yaml"))
    edit_study(second, cohort={"outcomes": ["noise"]})
    assert computed_by_next_run(second) == [0, 0, 0, 0, 0]
    assert [sql(path, "FROM outcome_bias").outcome.nunique() for path in (study, second)] == [4, 1]


def test_an_outline_replaced_under_its_name_tiles_only_its_slide_again(study, monkeypatch):
    def draw(name, side):
        square = [[0, 0], [side, 0], [side, side], [0, side]]
        (study.parent / f"rois/{name}.geojson").write_text(
            json.dumps({"type": "Polygon", "coordinates": [square]})
        )

    (study.parent / "rois").mkdir()
    for name in ("P001", "P002"):
        draw(name, 384)
    edit_study(study, cohort={"regions": "rois"})
    run(study, assets=["tile_store"])
    before = work_done(study, "visit_slide")
    draw("P002", 240)
    with monkeypatch.context() as patch:
        visit = visits._visit
        patch.setattr(visits, "_visit", lambda *arguments: draw("P002", 120) or visit(*arguments))
        run(study, assets=["tile_store"])
    assert work_done(study, "visit_slide") == before  # it changed again during that run
    run(study, assets=["tile_store"])
    assert len(work_done(study, "visit_slide") - before) == 1
    assert sql(study, "SELECT tiles FROM slides WHERE tiles > 0 ORDER BY slide").tiles.tolist() == [4, 1]


def test_eight_cohorts_run_at_once_while_a_reader_is_open(study):
    names = [f"c{number}" for number in range(8)]
    edit_study(study, cohorts={name: {"tables": ["clinical.csv"], "outcomes": ["noise"]} for name in names})

    with duckdb.connect(study.parent / "data_lake/catalog.duckdb", read_only=True) as reader:
        runs = [
            subprocess.Popen(command_line("run", study, "--cohort", name, "--select", "patients"))
            for name in names
        ]
        assert [one.wait() for one in runs] == [0] * 8
        assert reader.sql("SELECT DISTINCT cohort FROM patients").fetchall() == [("demo",)]
    counts = sql(study, "SELECT cohort, count(*) FROM patients GROUP BY ALL")
    assert dict(counts.to_numpy()) == dict.fromkeys(names, 36)
