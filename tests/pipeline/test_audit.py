import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import sitesig
from sitesig.errors import InputError
from sitesig.pipeline.audit_folder import claimed
from sitesig.pipeline.preview import preview_study
from sitesig.study.file import load_study
from tests.studies import command, edit_study, run, sql, write_onnx_encoder


@pytest.fixture(scope="module")
def cohort():
    """Features that give away the site, an outcome tied to site alone, and one that is in the features."""
    rng, site = np.random.default_rng(0), np.repeat(np.arange(12), 25)
    biology = rng.random(300) < 0.5
    values = rng.normal(size=(300, 24)) + 2 * rng.normal(size=(12, 24))[site]
    values[:, 0] += 4 * biology
    table = pd.DataFrame(
        {
            "patient": [f"p{number:03}" for number in range(300)],
            "site": site,
            "biology": biology.astype(int),
            "by_site": np.where(rng.random(300) < np.where(site % 2, 0.85, 0.15), "mut", "wt"),
            "ancestry": rng.choice(["afr", "eur"], 300),
        }
    )
    return table, pd.DataFrame(values).add_prefix("f").assign(patient=table.patient)


@pytest.fixture(scope="module")
def predicted(cohort, tmp_path_factory):
    """The table with `sitesig folds`' columns, and a logistic model's scores under both schemes."""
    (table, features), path = cohort, tmp_path_factory.mktemp("folds") / "table.csv"
    table.to_csv(path, index=False)
    assert (
        command("folds", path, "--outcome", "by_site", "--out", path.with_name("folds.csv")).returncode == 0
    )
    table = table.merge(pd.read_csv(path.with_name("folds.csv")))
    for name, folds in (("p", table.standard_fold), ("p_unseen", table.fold)):
        arguments = LogisticRegression(max_iter=500), features.iloc[:, :-1], table.by_site == "mut"
        table[name] = cross_val_predict(*arguments, cv=PredefinedSplit(folds), method="predict_proba")[:, 1]
    return table


def test_planted_verdicts_are_found_whatever_the_order_of_rows(cohort):
    table, features = cohort
    assert sitesig.audit(table, outcome="biology", features=features).verdict == "robust"
    result = sitesig.audit(table, outcome="by_site", features=features)
    assert (result.verdict, result.signal_test, len(result.feature_columns)) == (
        "site_driven",
        "refitted",
        24,
    )
    assert result.site_auroc > 0.95
    shuffled = sitesig.audit(table[::-1], outcome="by_site", features=features.sample(frac=1, random_state=0))
    assert (shuffled.auroc_standard, shuffled.p_signal) == (result.auroc_standard, result.p_signal)


def test_users_scores_are_judged_on_their_own_folds(predicted):
    result = sitesig.audit(
        predicted, "by_site", score="p", score_preserved="p_unseen", positive="mut", seed=5
    )
    assert (result.verdict, result.signal_test) == ("site_driven", "fixed_scores")
    for folds, score, auroc in (
        ("standard_fold", "p", result.auroc_standard),
        ("fold", "p_unseen", result.auroc_preserved),
    ):
        by_fold = [roc_auc_score(rows.by_site == "mut", rows[score]) for _, rows in predicted.groupby(folds)]
        assert auroc == pytest.approx(np.mean(by_fold))


def test_one_set_of_scores_says_what_it_cannot_show_and_is_never_flipped(predicted):
    table = predicted.drop(columns=["fold", "standard_fold"]).assign(p=predicted.p.mask(predicted.index < 5))
    result = sitesig.audit(table, "by_site", score="p", positive="wt")
    assert result.n == 295
    assert result.auroc_standard < 0.3
    assert "unseen site cannot be shown" in result.reason
    with pytest.raises(InputError, match="'mut' or 'wt'"):
        sitesig.audit(table, "by_site", score="p")


def test_one_column_is_not_taken_for_both_kinds_of_folds(predicted):
    with pytest.raises(InputError, match="both standard and preserved-site"):
        sitesig.audit(predicted, "by_site", score="p", score_preserved="P", positive="mut")
    copied = predicted.assign(q_mut=predicted.p, q_wt=1 - predicted.p)
    with pytest.raises(InputError, match="both standard and preserved-site"):
        sitesig.audit(copied, "by_site", score="p", score_preserved="q", positive="mut")


def test_the_named_column_is_read_and_not_an_ensembles_members(predicted):
    members = pd.DataFrame(np.random.default_rng(0).random((300, 3))).add_prefix("p_")
    table = predicted.assign(by_site=(predicted.by_site == "mut").astype(int)).join(members)
    by_fold = [roc_auc_score(rows.by_site, rows.p) for _, rows in table.groupby("standard_fold")]
    assert sitesig.audit(table, "by_site", score="p").auroc_standard == pytest.approx(np.mean(by_fold))


def test_a_mistyped_label_is_named_and_leaves_the_error_rates_sound(cohort, tmp_path):
    missed = "sum(false_negative_rate * positives) / sum(positives)"

    def audited(labels):
        result = sitesig.audit(cohort[0].assign(biology=labels), "biology", features=cohort[1], out=tmp_path)
        rates = sql(tmp_path, f"SELECT positive_class, {missed} FROM error_rates GROUP BY ALL")
        return result.unscored_classes, dict(rates.to_numpy())

    labels = cohort[0].biology.map({0: "neg", 1: "pos"})
    assert audited(labels.mask(labels.index == 0, "pso")) == (
        ("pso",),
        pytest.approx(audited(labels)[1], abs=0.05),
    )


def test_a_patient_is_counted_as_left_out_once(cohort):
    table = cohort[0].assign(biology=cohort[0].biology.mask(cohort[0].index < 30))
    result = sitesig.audit(table, "biology", features=cohort[1][20:])
    assert (result.n, sorted(result.left_out.values())) == (270, [10, 20])


def test_two_columns_whose_names_differ_only_in_case_are_two_sets_of_scores(predicted):
    table = predicted.assign(P=1 - predicted.p)
    result = sitesig.audit(table, "by_site", score="p", score_preserved="P", positive="mut")
    assert result.auroc_standard > 0.7 > 0.5 > result.auroc_preserved


def test_the_site_is_not_an_outcome(cohort):
    with pytest.raises(InputError, match="Give another outcome"):
        sitesig.audit(cohort[0], "site", features=cohort[1])


def test_preserved_scores_from_folds_that_split_a_site_are_refused(predicted):
    with pytest.raises(InputError, match="divides the site"):
        sitesig.audit(
            predicted.assign(fold=predicted.standard_fold), "by_site", score_preserved="p", positive="mut"
        )


def test_the_command_audits_a_folder_of_slides_and_leaves_a_study(cohort, tmp_path):
    table, features = cohort
    (tmp_path / "h5").mkdir()
    for patient, values in features.set_index("patient").iterrows():
        with h5py.File(tmp_path / f"h5/s.{patient}.h5", "w") as file:
            file["features"] = np.tile(values, (2, 1))
    table.assign(slide="s." + table.patient + ".svs").to_csv(tmp_path / "t.csv", index=False)
    options = ["--features", "h5", "--subgroup", "ancestry", "--corrections", "--out", "out", "--json"]
    row = json.loads(command("audit", "t.csv", "--outcome", "by_site", *options, cwd=tmp_path).stdout)
    assert row["auroc_standard"] == pytest.approx(
        sitesig.audit(table, "by_site", features=features).auroc_standard
    )

    study = tmp_path / "out/study.yaml"
    assert run(study).computed == 0
    helps = sql(study, "FROM mitigations").set_index("correction")
    assert helps.site_auroc["combat"] < 0.7 < helps.site_auroc["none"]
    rates = sql(study, "FROM error_rates WHERE grouped_by = 'ancestry' AND positive_class = 'mut'")
    assert set(rates.negatives) == set(table[table.by_site == "wt"].ancestry.value_counts())
    assert all(
        words in (study.parent / row["report"]).read_text() for words in ("What helps?", "ancestry: afr")
    )


def test_outcomes_share_a_corrected_site_auroc_only_if_they_have_the_same_patients(cohort, tmp_path):
    table, features = cohort
    table = table.assign(fewer=table.biology.where(table.index % 5 > 0).astype("Int64"))
    alone = {
        name: sitesig.audit(table, name, features=features, corrections=True, out=tmp_path / name).corrections
        for name in ("fewer", "by_site")
    }
    shutil.rmtree(tmp_path / "fewer/data_lake")
    edit_study(study := tmp_path / "fewer/study.yaml", {"outcomes": ["biology", "fewer", "by_site"]})
    run(study, assets=["mitigations"])
    together = sql(study, "FROM mitigations").set_index(["outcome", "correction"]).site_auroc
    assert together["fewer", "combat"] != together["by_site", "combat"]
    for name, rows in alone.items():
        assert together[name].to_dict() == pytest.approx(
            {row["correction"]: row["site_auroc"] for row in rows}
        )


def test_corrections_keep_the_order_of_outcomes_when_the_first_features_miss_one(cohort, tmp_path):
    table, features = cohort
    table.assign(biology=table.biology.where(table.index < 150).astype("Int64")).to_csv(tmp_path / "t.csv")
    features[148:].to_csv(tmp_path / "some.csv", index=False)
    features.to_csv(tmp_path / "all.csv", index=False)
    (study := tmp_path / "study.yaml").write_text(
        "cohorts: {c: {tables: t.csv, features: {a: some.csv, b: all.csv}, outcomes: [biology, by_site]}}"
    )
    run(study, assets=["mitigations"])
    assert list(sql(study, "FROM mitigations").outcome) == ["biology"] * 4 + ["by_site"] * 8


def test_conditions_encoders_and_corrections_are_ranked_in_one_table(study):
    write_onnx_encoder(study.parent / "other.onnx", seed=1)
    settings = {"other_encoders": {"other": {"encoder": "other.onnx"}}, "corrections": ["none", "combat"]}
    edit_study(study, cohort={"outcomes": ["biology_only"]}, **settings)
    run(study)
    ranked = sql(study, "FROM mitigations")
    assert sorted(ranked.condition) == sorted(["none", "hsv_light", "other"] * 2)
    plain = ranked[ranked.correction == "none"].set_index("condition").auroc_standard
    assert plain.to_dict() == pytest.approx(
        sql(study, "FROM outcome_bias").set_index("condition").auroc_standard.to_dict()
    )


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("luad.hifs", 0.848),
        ("lusc.hifs", 0.818),
        ("esca_features_slide", 0.993),
        ("paad_features_slide", 0.998),
    ],
)
def test_real_features_reveal_their_site_as_a_logistic_model_does(real_data, name, published):
    cdr = real_data / "clinical/tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx"
    result = sitesig.audit(cdr, "PFI", features=real_data / f"clinical/features/{name}.csv")
    assert result.site_auroc >= published - 0.04
    assert len(result.feature_columns) in (607, 768)


def test_the_folds_command_reaches_the_published_objective(real_data, tmp_path):
    example = real_data / "clinical/preservedsitecv/example.csv"
    result = json.loads(
        command("folds", example, "--outcome", "feature", "--out", tmp_path / "f.csv", "--json").stdout
    )
    assert (result["objective"], result["proved_optimal"]) == (6, True)
    folds = pd.read_csv(tmp_path / "f.csv", dtype=str, keep_default_na=False)
    assert list(folds) == ["patient", "site", "fold", "standard_fold"]
    assert (len(folds), folds.groupby("site").fold.nunique().max()) == (913, 1)


def test_a_name_that_looks_like_a_formula_stays_text_in_the_folds(cohort, tmp_path):
    cohort[0].replace({"p000": "=1+1"}).to_csv(tmp_path / "t.csv", index=False)
    assert "\n'=1+1,0," in command("folds", tmp_path / "t.csv", "--outcome", "biology").stdout


def test_folds_replace_earlier_folds_and_no_other_file(cohort, tmp_path):
    cohort[0].to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "mine.csv").write_text("patient,site,fold,standard_fold,score\n")
    line = ("folds", "t.csv", "--outcome", "biology", "--out")
    codes = [command(*line, out, cwd=tmp_path).returncode for out in ("f.csv", "f.csv", "mine.csv")]
    assert codes == [0, 0, 2]
    onto_itself = command("folds", "f.csv", "--outcome", "standard_fold", "--out", "f.csv", cwd=tmp_path)
    assert (onto_itself.returncode, "the table itself" in onto_itself.stderr) == (2, True)


def test_two_audits_into_one_folder_take_turns(cohort, tmp_path):
    cohort[0].merge(cohort[1]).to_csv(tmp_path / "t.csv", index=False)

    def verdict(outcome):
        options = ["--outcome", outcome, "--features", "t.csv", "--feature-columns", "f*", "--json"]
        return json.loads(command("audit", "t.csv", *options, cwd=tmp_path).stdout)["verdict"]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(verdict, ["biology", "by_site"])) == ["robust", "site_driven"]


def test_a_failed_audit_leaves_the_earlier_one_as_it_was(cohort, tmp_path, monkeypatch):
    def shown():
        patterns = ("*.*", "data_lake/*.*", "data_lake/current/*/*")
        return {file: file.read_bytes() for pattern in patterns for file in tmp_path.glob(pattern)}

    table, features = cohort
    sitesig.audit(table, "biology", features=features, out=tmp_path)
    before = shown()
    with pytest.raises(InputError, match="biolgy"), pytest.warns(match="positive class is ignored"):
        sitesig.audit(table[:200], "biolgy", features=features[:200], positive=1, out=tmp_path)
    assert shown() == before
    monkeypatch.setattr("sitesig.lake.catalog._build", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        sitesig.audit(table, "by_site", features=features, out=tmp_path)
    assert shown() == before
    assert preview_study(load_study(tmp_path)) == []


def test_a_failed_audit_keeps_what_the_user_saved_in_its_folder_meanwhile(tmp_path):
    (own := tmp_path / "audited_cases.csv").write_text("before")
    with pytest.raises(KeyboardInterrupt), claimed(tmp_path):
        own.write_text("edited")
        raise KeyboardInterrupt
    assert own.read_text() == "edited"


def test_an_outcome_and_classes_with_slashes_are_shown_unchanged(cohort, tmp_path):
    table = cohort[0].assign(**{"ER/PR": cohort[0].biology.map({0: "I/II", 1: "III/IV"})})
    result = sitesig.audit(table, "ER/PR", features=cohort[1], out=tmp_path)
    assert (result.outcome, result.verdict) == ("ER/PR", "robust")
    assert "ER/PR" in result.report.read_text()
    assert set(sql(tmp_path, "FROM predictions WHERE outcome = 'ER/PR'")["class"]) == {"I/II", "III/IV"}


def test_frames_as_researchers_hold_them_give_the_same_answer(cohort):
    table, features = cohort
    expected = sitesig.audit(table, "biology", features=features).auroc_standard
    both = table.merge(features).set_index("patient", drop=False).assign(label=table.biology.to_numpy())
    assert sitesig.audit(
        both, "biology", features=both, feature_columns="f*"
    ).auroc_standard == pytest.approx(expected)
    numbered = (
        table.assign(patient=np.arange(1000.0, 1300)),
        features.assign(patient=np.arange(1000, 1300))[:200],
    )
    result = sitesig.audit(numbered[0], "biology", features=numbered[1])
    assert (result.n, result.left_out) == (200, {"patients or labels: has no features": 100})


def test_classes_coded_1_and_2_need_a_positive_class_and_logits_get_no_calibration(predicted):
    table = predicted.assign(by_site=(predicted.by_site == "mut") + 1, p=100 * predicted.p)
    with pytest.raises(InputError, match="'1' or '2'"):
        sitesig.audit(table, "by_site", score="p")
    result = sitesig.audit(table, "by_site", score="p", positive=2)
    assert result.auroc_standard > 0.7
    assert np.isnan(result.brier_standard)


def test_normal_tissue_is_not_averaged_into_a_tcga_patient(cohort):
    table, features = cohort
    barcodes = "TCGA-" + table.site.map("{:02}".format) + "-" + table.patient.str.upper()
    tumour = features.drop(columns="patient").assign(slide=barcodes + "-01Z-00-DX1")
    normal = tumour[table.by_site == "mut"].assign(f1=99.0, slide=barcodes + "-11A-01-TS1")
    result = sitesig.audit(table.assign(patient=barcodes), "by_site", features=pd.concat([tumour, normal]))
    assert result.verdict == "site_driven"
    assert list(result.left_out.values()) == [len(normal)]


def test_features_that_contradict_the_table_are_refused(cohort):
    table, features = cohort
    with pytest.raises(InputError, match=r"'s0' to patient 'p299'.*'p000'"):
        slides = [f"s{number}" for number in range(300)]
        sitesig.audit(table.assign(slide=slides), "biology", features=features.assign(slide=slides[::-1]))


def test_a_folder_whose_name_is_not_utf_8_is_refused(tmp_path):
    rng, number = np.random.default_rng(0), np.arange(60)
    table = pd.DataFrame({"patient": number, "site": number // 10, "er": number % 2, "p": rng.random(60)})
    table.to_csv(tmp_path / "t.csv", index=False)
    result = command("audit", "t.csv", "--outcome", "er", "--score", "p", "--out", "caf\udce9", cwd=tmp_path)
    assert result.returncode == 2
    assert "not valid UTF-8. Rename" in result.stderr
