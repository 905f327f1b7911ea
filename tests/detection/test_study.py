"""A smaller demo, with some awkward slides added, through Dagster."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import shapely
import yaml
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import sitesig
from sitesig.detection.cyclegan.translator import Translator
from sitesig.errors import InputError, RunError
from sitesig.pipeline.graph import select_assets
from sitesig.pipeline.headlines import site_findings
from sitesig.pipeline.local import run_locally
from sitesig.pipeline.preview import preview_study
from sitesig.pipeline.scope import Scope
from sitesig.review.trace import trace_patient
from sitesig.study.file import load_study
from sitesig.synthetic import detection_demo
from sitesig.synthetic.demo import write_demo
from sitesig.synthetic.detection_demo import write_detection_demo
from sitesig.synthetic.scanning import draw_site_looks, write_slide
from sitesig_dagster.cli.main import app
from sitesig_dagster.runner import run_study
from tests.manual import typed
from tests.studies import edit_study, run, sql, write_onnx_encoder

MARKUP = "<b>core & 1"


def edit_detection(path, **changes):
    edit_study(path, detection=yaml.safe_load(path.read_text())["detection"] | changes)


def add_slide(folder, slide, patient, cancer):
    with (folder / "slides.csv").open("a") as table:
        table.write(f"{patient},{slide}.svs,{cancer},{folder.name}\n")
    return folder / "slides" / f"{slide}.svs"


def write_smaller_demo(folder, seed):
    path = write_detection_demo(folder, seed=seed, patients=24, test_patients=11)
    study, centre = yaml.safe_load(path.read_text()), folder / "biopsies" / "centre_c"
    write_onnx_encoder(folder / "encoder.onnx")
    edit_study(
        path,
        cohorts={name: cohort for name, cohort in study["cohorts"].items() if "centre_b" not in name},
        cyclegan=study["cyclegan"] | {"slides": 3, "steps": 15, "filters": 4, "halvings": 1},
        model={"encoder": "encoder.onnx"},
        conditions=["none"],
        folds=2,
    )
    edit_detection(
        path,
        tests=["centre_c"],
        rescans={"centre_c": "centre_c_rescanned"},
        networks=["unet"],
        architecture=study["detection"]["architecture"] | {"levels": 2},
    )
    rng, slides = np.random.default_rng(0), folder / "biopsies" / "development" / "slides"
    write_slide(
        add_slide(centre, MARKUP, "C900", "no"),
        np.zeros((256, 256, 2), np.float32),
        draw_site_looks(1, rng)[0],
        rng,
    )
    shutil.copy(slides / "A002-1.svs", add_slide(centre, "copied", "C901", "no"))
    shutil.copy(folder / "biopsies/centre_b/slides/B001-1.svs", add_slide(centre, "returned", "A001", "yes"))
    (folder / "biopsies/development/annotations/A004-1.geojson").unlink()
    return path


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The manual's command. At its own size it trains for minutes, which `make bench` waits for."""
    folder = tmp_path_factory.mktemp("detection")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detection_demo, "write_detection_demo", write_smaller_demo)
        patch.chdir(folder)
        result = CliRunner().invoke(app, typed("--kind detection"))
    assert result.exit_code == 0, result.output
    return folder / "scanners/study.yaml"


@pytest.fixture
def copy(demo, tmp_path):
    return shutil.copytree(demo.parent, tmp_path / "my study") / demo.name


def test_accuracy_falls_at_the_other_centre_and_is_won_back(demo):
    auroc = sql(demo, "FROM detection_results").set_index(["cohort", "variant"])["auroc"]
    at_home, away = auroc["development", "original"], auroc["centre_c", "original"]
    assert at_home >= 0.95
    assert away < at_home - 0.1
    won_back = sql(demo, "FROM detection_comparisons").set_index("variant")["won_back"]
    for variant in ("rescanned", "wsics", "cyclegan"):
        assert won_back[variant] == pytest.approx((auroc["centre_c", variant] - away) / (at_home - away))
        assert won_back[variant] >= 0.5
    agreement = sql(demo, "FROM score_agreement").set_index("variant")["concordance"]
    assert agreement["cyclegan"] > agreement["original"]
    assert list(sql(demo, "SELECT n FROM embedding_agreement")["n"]) == [22]


def test_every_auroc_follows_from_the_table_of_scores(demo):
    keys, scores = ["cohort", "network", "variant", "scorer"], sql(demo, "FROM detection_scores")
    by_fold = scores.groupby([*keys, "fold"], dropna=False).apply(
        lambda rows: roc_auc_score(rows["cancer"], rows["score"])
    )
    reported = sql(
        demo, "SELECT *, 't07' AS scorer FROM detection_results UNION ALL BY NAME FROM slide_classifiers"
    )
    assert len(reported) == 25
    assert by_fold.groupby(keys).mean().to_dict() == pytest.approx(
        reported.set_index(keys)["auroc"].to_dict()
    )


def test_nothing_fitted_saw_a_patient_that_it_is_scored_on(demo):
    lake, scores = load_study(demo).open_lake(), sql(demo, "FROM detection_scores")
    fitted = sql(
        demo,
        "FROM fold_networks UNION ALL BY NAME FROM final_network UNION ALL BY NAME FROM centre_normalizers",
    )
    assert len(fitted) == 5
    for row in fitted.itertuples():
        scored = scores[scores["fold"].isna() if pd.isna(row.fold) else scores["fold"] == row.fold]
        seen = set(lake.record(row.record).facts["trained_on"])
        assert seen
        assert len(scored)
        assert not seen & set(scored["patient"])
    classifiers = [
        json.loads(path.read_text()) for path in (lake.root / "files/fit_slide_classifiers").glob("*.json")
    ]
    assert len(classifiers) == 3
    assert not {patient for one in classifiers for patient in one["facts"]["trained_on"]} & set(
        scores["patient"]
    )


def test_every_slide_has_a_score_a_set_or_a_reason(demo):
    reasons = sql(demo, "FROM detection_slides WHERE excluded_reason IS NOT NULL").set_index("slide")[
        "excluded_reason"
    ]
    assert len(reasons) == 3
    assert "no tissue" in reasons[MARKUP]
    assert "copy of a development slide" in reasons["copied"]
    assert "a patient of this name" in reasons["returned"]
    unscored = sql(
        demo,
        """SELECT DISTINCT subset FROM detection_slides ANTI JOIN detection_scores USING (cohort, slide)
        LEFT JOIN detection_sets USING (cohort, patient)
        WHERE excluded_reason IS NULL AND role != 'rescan'""",
    )
    assert set(unscored["subset"]) == {"post_processing", "normalizer"}
    assert (
        "no outline" in sql(demo, "FROM detection_patches WHERE slide = 'A004-1'")["excluded_reason"].item()
    )


def test_detected_regions_lie_on_the_annotated_cancer(demo):
    def area(path, name):
        features = json.loads(path.read_text())["features"]
        shapes = [one["geometry"] for one in features if one["properties"]["classification"]["name"] == name]
        return shapely.union_all([shapely.geometry.shape(shape) for shape in shapes])

    query = """SELECT slide, detected_regions.file
        FROM detected_regions JOIN detection_slides USING (cohort, slide)
        WHERE cancer AND role = 'development'"""
    overlaps = []
    for row in sql(demo, query).itertuples():
        truth = area(demo.parent / f"biopsies/development/annotations/{row.slide}.geojson", "adenocarcinoma")
        found = area(load_study(demo).lake_root / row.file, "Tumor")
        overlaps.append((truth & found).area / (truth | found).area)
    assert np.mean(overlaps) > 0.4  # a quarter of each core is cancer, so calling all of it gives 0.22


def test_the_report_and_the_terminal_show_the_results(demo, page):
    page.goto((load_study(demo).lake_root / "report.html").as_uri())
    section = page.locator("#detection")
    assert section.locator("figure").count() == 4
    assert section.locator("img").evaluate_all(
        "images => images.length > 20 && images.every(i => i.naturalWidth)"
    )
    assert MARKUP in section.inner_text()
    assert "centre_c: detection AUROC of unet: original" in "".join(site_findings(load_study(demo)))


def test_nothing_is_done_twice_and_a_test_label_retrains_nothing(copy):
    assert preview_study(load_study(copy)) == []
    table = copy.parent / "biopsies/centre_c/slides.csv"
    table.write_text(table.read_text().replace("yes", "was").replace("no", "yes").replace("was", "no"))
    study, before = load_study(copy), set((copy.parent / "data_lake/files").glob("*/*.json"))
    run_locally(study, select_assets(study, ["detection_results"]))
    operations = {path.parent.name for path in set((study.lake_root / "files").glob("*/*.json")) - before}
    assert "detection_results" in operations
    assert not operations & {"train_detector", "map_slide", "fit_centre_cyclegan", "survey_slide"}


def test_a_normaliser_that_moves_tissue_fails_the_run(copy, monkeypatch):
    translate = Translator.translate
    monkeypatch.setattr(
        Translator,
        "translate",
        lambda *given, **named: (band[:, ::-1] for band in translate(*given, **named)),
    )
    for record in (copy.parent / "data_lake/files/map_slide").glob("*.json"):
        if "normalizer" in json.loads(record.read_text())["inputs"]:
            record.unlink()
    (failure,) = run_study(load_study(copy), cohorts=["centre_c_rescanned"]).failures
    assert "slides_keep_structure failed for 16" in failure
    assert "CycleGAN changed the structure" in (copy.parent / "data_lake/report.html").read_text()


@pytest.mark.parametrize("tests", [[], ["centre_c"]])
def test_the_report_needs_no_test_centre_and_no_test_label(copy, tests):
    study = yaml.safe_load(copy.read_text())
    del study["cohorts"]["centre_c"]["slide_outcomes"]
    copy.write_text(yaml.safe_dump(study))
    edit_detection(copy, tests=tests, rescans={name: f"{name}_rescanned" for name in tests})
    run_locally(load_study(copy), select_assets(load_study(copy), []))
    assert list(sql(copy, "FROM detection_results WHERE auroc IS NOT NULL")["cohort"]) == ["development"]
    assert len(sql(copy, "FROM score_agreement")) == 3 * len(tests)
    assert "Detection across scanners" in (copy.parent / "data_lake/report.html").read_text()


def test_while_a_cohort_is_missing_the_tables_are_empty(copy):
    study = load_study(copy)
    study.open_lake().withdraw("centre_c", "slide_manifest")
    run_locally(
        study,
        select_assets(study, ["rescan_agreement", "detection_results"])
        - select_assets(study, ["tile_embeddings"]),
    )
    assert not [line for line in site_findings(study) if "detection" in line]
    assert Scope(study, None).why_outdated(None, "detection_results") is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cancer_classes": ["adenocarcinomas"]}, "Did you mean 'adenocarcinoma'"),
        ({"patches": {"px": 128, "mpp": 2}}, "no patch fits inside its regions"),
        ({"positive": "maybe"}, "`detection.positive` must name"),
        ({"development": "developement"}, "Did you mean 'development'"),
        ({"outcome": "cancr"}, "Did you mean 'cancer'"),
        ({"positive": "no"}, "labelled as having none"),
        ({"patches": {"px": 50}}, "must be a multiple of 4"),
        ({"tests": []}, "not among `tests`"),
    ],
)
def test_mistakes_are_named(copy, changes, message):
    edit_detection(copy, **changes)
    with pytest.raises(InputError, match=message):
        run_locally(
            load_study(copy), ["detection_slides", "detection_sets", "detection_patches", "fold_networks"]
        )


def test_a_development_patient_is_left_out_of_the_centre_and_its_rescans(copy):
    biopsies = copy.parent / "biopsies"
    shutil.copy(biopsies / "development/slides/A003-1.svs", biopsies / "centre_c/slides/C004-1.svs")
    run(copy, assets=["detection_sets"])
    slides = sql(copy, "FROM detection_slides WHERE patient = 'C004'")
    assert len(slides) == 4
    assert slides["excluded_reason"].notna().all()


def test_the_originals_cannot_pass_for_rescans(copy):
    study = yaml.safe_load(copy.read_text())
    study["cohorts"]["centre_c_rescanned"]["slides"] = study["cohorts"]["centre_c"]["slides"]
    copy.write_text(yaml.safe_dump(study))
    with pytest.raises(InputError, match="No slide of centre_c_rescanned is a rescan"):
        run_locally(load_study(copy), select_assets(load_study(copy), ["detection_slides"]))


def test_the_study_and_its_bundle_verify(demo, tmp_path):
    for place in (demo, sitesig.export(demo, tmp_path / "bundle.zip")):
        result = sitesig.verify(place)
        assert (result.failures, result.unfinished) == ([], [])
    roles = {(one["asset"], one["role"]) for one in trace_patient(demo, "C002")["models"]}
    assert roles in ({("final_network", "tested")}, {("centre_normalizers", "trained")})


def test_a_slide_that_changed_since_it_was_checked_is_not_mapped(copy):
    shutil.rmtree(copy.parent / "data_lake/files/cut_patches")
    slides = copy.parent / "biopsies/development/slides"
    shutil.copy(slides / "A002-1.svs", slides / "A001-1.svs")
    with pytest.raises(RunError, match="changed during the run"):
        run_locally(load_study(copy), ["detection_patches"])


def test_the_site_audit_uses_a_cyclegan_and_says_that_it_saw_the_test_sites(tmp_path):
    path = write_demo(tmp_path, seed=0, sites=2, site_size=10)
    write_onnx_encoder(tmp_path / "encoder.onnx")
    edit_study(
        path,
        cohort={"outcomes": ["biology_only"]},
        model={"encoder": "encoder.onnx"},
        conditions=["none", "wsics", "cyclegan"],
        cyclegan={"px": 16, "filters": 2, "halvings": 1, "epochs": 1, "steps": 2},
        corrections=[],
        mosaics=[],
        folds=2,
    )
    run(path)
    files = sql(path, "FROM embedding_files JOIN tile_files USING (slide)")
    means = files["file"].map(lambda file: np.load(tmp_path / "data_lake" / file).mean(axis=0))
    by_site = means.groupby([files["condition"], files["site"]]).apply(
        lambda rows: np.mean(list(rows), axis=0)
    )
    gap = {
        name: np.linalg.norm(by_site[name, "Site A"] - by_site[name, "Site B"]) for name in files["condition"]
    }
    assert max(gap["wsics"], gap["cyclegan"]) < gap["none"] / 2
    marked = sql(
        path, "SELECT condition FROM outcome_bias WHERE reason LIKE '%saw slides of the test sites%'"
    )
    assert list(marked["condition"]) == ["cyclegan"]
    assert sql(path, "SELECT site, saw_test_site FROM site_normalizers").to_numpy().tolist() == [
        ["Site B", True]
    ]
    assert "The condition cyclegan saw the test sites" in (tmp_path / "data_lake/report.html").read_text()
