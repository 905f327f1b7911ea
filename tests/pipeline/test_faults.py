"""Bad slides, broken invariants and stale state."""

import shutil

import pytest
import tifffile

from sitesig.errors import RunError
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.pipeline import checks, visits
from sitesig.pipeline.checkpoints import FIT_MODELS
from sitesig.pipeline.embeddings import EMBED_TILES
from sitesig.pipeline.predictions import predict
from sitesig.pipeline.scope import Scope
from sitesig.study.file import load_study
from sitesig_dagster.runner import run_study
from tests.slides.scenes import write_svs
from tests.studies import edit_study, edit_table, run, sql


def excluded(study):
    rows = sql(study, "FROM slides WHERE excluded_reason IS NOT NULL")
    return dict(zip(rows.slide, rows.excluded_reason, strict=True))


def plant(study, table, change):
    """Publish a corrupted table in place of the real one, as a faulty step would."""
    reader, writer = (Scope(load_study(study), "demo") for _ in range(2))
    record = writer.derive("planted", 1, lambda: {table: change(reader.frame(table))})
    writer.publish(table.asset, record)
    return Scope(load_study(study), "demo")


def test_bad_slides_are_recorded_and_the_cohort_goes_on(study):
    slides = study.parent / "slides"
    (slides / "P001.svs").write_bytes(b"not a slide")
    (slides / "P008.svs").unlink()
    shutil.copy(slides / "P014.svs", slides / "P020.svs")
    shutil.copy(slides / "P015.svs", slides / "stray.svs")
    run(study)
    reasons = excluded(study)
    assert set(reasons) == {"P001", "P008.svs", "P014", "P020", "stray"}
    assert "identical to P014" in reasons["P020"]
    assert set(sql(study, "FROM outcome_bias WHERE outcome = 'biology_only'").n) == {32}
    assert run(study).computed == 0


def test_a_site_that_loses_most_of_its_slides_to_pallor_fails_a_check(study):
    for slide in sorted((study.parent / "slides").iterdir())[:4]:
        pale = 246 + (tifffile.imread(slide) - 246.0) / 40
        write_svs(slide, pale.astype("uint8"), 0.5, downsamples=(1,))
    [warning] = run(study).warnings
    assert "Site A (kept 2 of 6)" in warning
    assert "Site A (kept 2 of 6)" in (study.parent / "data_lake/report.html").read_text()


def test_a_slide_replaced_during_a_run_is_not_stored_under_its_old_content(study, monkeypatch):
    slide, visit = study.parent / "slides/P002.svs", visits._visit
    slide.write_bytes(slide.read_bytes() + b"first")

    def replace_then_visit(*arguments):
        slide.write_bytes(slide.read_bytes() + b"second")
        visit(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(visits, "_visit", replace_then_visit)
        run(study, assets=["tile_store"])
    assert "changed during the run" in excluded(study)["P002"]
    run(study, assets=["tile_store"])
    assert excluded(study) == {}


def test_a_patient_in_two_folds_stops_training(study):
    scope = plant(study, FOLD_ASSIGNMENTS, lambda folds: folds.iloc[[0, *range(len(folds))]])
    with pytest.raises(RunError, match=r"patient_in_one_fold.*P001"):
        FIT_MODELS.plan(scope)


def test_a_site_in_two_preserved_folds_stops_training(study):
    def move_one_patient(folds):
        return folds.assign(fold=folds.fold.where(folds.patient != "P001", folds.fold % 3 + 1))

    with pytest.raises(RunError, match=r"site_in_one_preserved_fold.*Site A"):
        FIT_MODELS.plan(plant(study, FOLD_ASSIGNMENTS, move_one_patient))


def test_a_slide_lost_without_a_reason_stops_embedding(study):
    scope = plant(study, TILE_FILES, lambda files: files[1:])
    assert checks.SLIDES_ACCOUNTED_FOR.find_offenders(scope) == ["P001"]
    with pytest.raises(RunError, match="slides_accounted_for"):
        EMBED_TILES.plan(scope)


def test_heads_fitted_on_earlier_folds_cannot_score_new_ones(study):
    edit_study(study, folds=2)
    run(study, assets=["fold_assignments"])
    with pytest.raises(RunError, match="has changed since"):
        predict(Scope(load_study(study), "demo"))
    assert sql(study, "SELECT max(fold) AS last FROM fold_assignments")["last"][0] == 2
    assert sql(study, "FROM outcome_bias").empty


def test_a_failed_cohort_is_named_and_neither_stops_another_nor_shows_its_old_results(study):
    shutil.copy(study.parent / "clinical.csv", study.parent / "copy.csv")
    cohort = {"slides": "slides", "outcomes": ["noise"]}
    edit_study(
        study, cohorts={"demo": {**cohort, "tables": "clinical.csv"}, "b": {**cohort, "tables": "copy.csv"}}
    )
    run(study)
    edit_table(study, lambda table: table.drop(columns="noise"))
    [(message, code)] = run_study(load_study(study)).failures.items()
    assert code == 2
    assert message.startswith("demo: ") and "noise" in message
    assert set(sql(study, "FROM outcome_bias").cohort) == {"b"}
    assert "The cohort demo is missing" in (study.parent / "data_lake/report.html").read_text()


def test_losing_whole_sites_gives_no_verdict_from_the_folds_that_remain(study):
    for number in range(1, 25):
        (study.parent / f"slides/P{number:03}.svs").write_bytes(bytes(number))
    run(study)
    assert set(sql(study, "FROM outcome_bias").verdict) == {"not_assessable"}


def test_a_cohort_without_one_readable_slide_fails(study):
    for number, slide in enumerate((study.parent / "slides").iterdir()):
        slide.write_bytes(bytes(number))
    [(message, code)] = run_study(load_study(study)).failures.items()
    assert (code, "all 36 slides were left out" in message) == (1, True)


def test_a_variable_that_equals_site_is_named_as_confounded_under_combat(study):
    edit_table(study, lambda table: table.assign(lab=table["site"], half=table["site"] < "Site D"))
    edit_study(study, cohort={"outcomes": ["lab", "half"]}, corrections=["combat"], conditions=["none"])
    run(study)
    verdicts = sql(study, "FROM outcome_bias").set_index("outcome")
    assert set(verdicts.verdict) == {"not_assessable"}
    assert "is found at only one site" in verdicts.reason["lab"]
    assert "outcome cannot be told from site" in verdicts.reason["half"]
    [corrected] = sql(study, "FROM mitigations").itertuples()
    assert 0 <= corrected.auroc_standard <= 1
