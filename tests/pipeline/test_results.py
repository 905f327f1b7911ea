"""The stored results, against independent calculations from the lake's own files."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from sitesig.lake.tables import TABLES
from tests.studies import sql


def test_reported_aurocs_are_the_mean_over_folds_of_the_stored_predictions(finished_study):
    scores = sql(finished_study, "FROM predictions WHERE outcome = 'biology_only' AND class = 'yes'")
    by_fold = scores.groupby(["condition", "scheme", "fold"]).apply(
        lambda rows: roc_auc_score(rows.label == "yes", rows.score)
    )
    expected = by_fold.groupby(["condition", "scheme"]).mean()
    reported = sql(finished_study, "FROM outcome_bias WHERE outcome = 'biology_only'").set_index("condition")
    assert len(expected) == 4
    for (condition, scheme), auroc in expected.items():
        assert reported.loc[condition, f"auroc_{scheme}"] == pytest.approx(auroc)


def test_no_head_was_trained_on_a_patient_or_unseen_site_that_it_scores(finished_study):
    lake, predictions = finished_study.parent / "data_lake", sql(finished_study, "FROM predictions")
    site_of = sql(finished_study, "FROM patients").set_index("patient").site
    checkpoints = sql(finished_study, "FROM model_checkpoints")
    assert len(checkpoints) == 2 * (4 * 6 + 3)
    for row in checkpoints.itertuples():
        record = json.loads((lake / f"{row.file.split('.')[0]}.json").read_text())
        [head] = [head for head in record["facts"]["heads"] if row.file.endswith(head["file"])]
        scored = predictions.query(
            "outcome == @row.outcome and condition == @row.condition "
            "and scheme == @row.scheme and fold == @row.fold"
        )
        assert sorted([*head["trained_on"], *set(scored.patient)]) == sorted(site_of.index)
        if row.scheme == "preserved":
            assert not set(site_of[head["trained_on"]]) & set(scored.site)


def test_a_checkpoint_and_embeddings_give_the_stored_score_without_sitesig(finished_study):
    lake = finished_study.parent / "data_lake"
    row = sql(
        finished_study,
        """SELECT p.score, p.class, m.file AS head, e.file AS tiles FROM predictions p
        JOIN model_checkpoints m USING (outcome, condition, scheme, fold)
        JOIN embedding_files e ON e.slide = p.patient AND e.condition = p.condition
        WHERE outcome = 'biology_only' ORDER BY ALL""",
    ).iloc[100]
    head, mean = np.load(lake / row["head"]), np.load(lake / row["tiles"]).mean(axis=0)
    scores = np.clip((mean - head["mean"]) / head["scale"], -6, 6) @ head["coefficients"] + head["intercept"]
    assert scores[list(head["classes"]).index(row["class"])] == pytest.approx(row["score"], abs=1e-4)


def test_heterogeneity_equals_scipys(finished_study):
    table = pd.read_csv(finished_study.parent / "clinical.csv")
    chi2 = sql(finished_study, "FROM clinical_heterogeneity WHERE variable = 'site_only'").chi2[0]
    assert chi2 == pytest.approx(stats.chi2_contingency(pd.crosstab(table.site, table.site_only))[0])
    red = sql(finished_study, "FROM image_statistics WHERE statistic = 'red_mean'")
    f = sql(finished_study, "FROM image_heterogeneity WHERE statistic = 'red_mean'").f[0]
    assert f == pytest.approx(stats.f_oneway(*(rows.value for _, rows in red.groupby("site"))).statistic)


def test_every_condition_embeds_the_same_tiles(finished_study):
    counts = sql(finished_study, "SELECT condition, sum(tiles) AS tiles FROM embedding_files GROUP BY ALL")
    assert counts.tiles.tolist() == [len(sql(finished_study, "FROM tiles"))] * 2


def test_the_catalog_has_the_declared_tables_each_with_its_cohort(finished_study):
    columns = sql(finished_study, "SELECT table_name, column_name FROM information_schema.columns")
    found = columns.groupby("table_name").column_name.agg(set).to_dict()
    declared = {table.name: {"cohort", *table.column_names} for table in TABLES}
    assert found == {
        name: names for name, names in declared.items() if name not in ("slide_embeddings", "user_features")
    }


def test_the_lake_holds_no_absolute_path(finished_study):
    folder = str(finished_study.parent).encode()
    files = [path for path in (finished_study.parent / "data_lake").rglob("*") if path.is_file()]
    assert len(files) > 300
    assert [path for path in files if folder in path.read_bytes()] == []
