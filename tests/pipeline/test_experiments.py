"""The paper's other experiments: the planted signature, the clinical baseline, and its summary of drops."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import sitesig
from sitesig.bias.drops import summarise_drops
from sitesig.bias.simulation import draw_experiments
from sitesig.study.file import load_study
from sitesig.synthetic.demo import write_demo
from sitesig_dagster.runner import run_study
from tests.studies import edit_study, edit_table, run, sql, write_fine_tuned_study


def test_the_artefact_experiment_starts_at_chance_and_rises_with_each(tmp_path):
    path = write_demo(tmp_path, seed=0, sites=1, site_size=140)
    edit_study(path, {"simulation": {"outcome": "biology_only", "shares": [0, 0.5, 1]}}, conditions=["none"])
    run(path, assets=["simulation"])
    grid = sql(path, "FROM simulation").pivot(
        index="confounder_share", columns="artefact_share", values="auroc"
    )
    assert grid.loc[0, 0] == pytest.approx(0.5, abs=0.08)
    for rising in (grid[0], grid.loc[0]):
        assert (np.diff(rising) > 0).all()
        assert rising[1] > 0.7
    scores = sql(path, "FROM simulation_scores WHERE confounder_share = 0.5 AND artefact_share = 1")
    by_fold = [roc_auc_score(rows.target, rows.score) for _, rows in scores.groupby(["draw", "fold"])]
    assert grid.loc[0.5, 1] == pytest.approx(np.mean(by_fold))


def test_it_runs_with_fine_tunes_and_says_when_no_site_is_large_enough(tmp_path):
    path = write_fine_tuned_study(tmp_path)
    edit_table(path, lambda table: table.assign(site="One"))
    edit_study(path, {"simulation": {"outcome": "biology_only"}}, conditions=["none"])
    [message] = run_study(load_study(path), assets=["simulation"]).failures
    assert "must be from 3, the number of folds, to 6" in message
    edit_study(
        path, {"simulation": {"outcome": "biology_only", "targets": 6, "shares": [1]}}, min_site_size=99
    )
    run(path)
    assert sitesig.verify(sitesig.export(path, tmp_path / "bundle.zip")).passed
    scores = sql(path, "FROM simulation_scores")
    assert (len(scores), scores.patient.nunique(), scores.altered.sum()) == (18, 18, 6)
    assert scores.score.between(0, 1).all()


def test_each_cell_has_the_shares_that_it_names():
    positives, negatives = [f"+{n}" for n in range(23)], [f"-{n}" for n in range(115)]
    roles = draw_experiments(positives, negatives, targets=23, shares=[0, 0.25, 1], draws=2, folds=3, seed=0)
    for (_, confounder, artefact), rows in roles.groupby(["draw", "confounder_share", "artefact_share"]):
        has_it = rows.patient.isin(positives)
        assert (rows.patient.nunique(), rows.target.sum()) == (69, 23)
        assert (has_it.sum(), rows.altered.sum()) == (round(23 * confounder), round(23 * artefact))
        assert rows.target[has_it | rows.altered].all()
        assert sorted(rows[rows.target].fold.value_counts()) == [7, 8, 8]


def test_clinical_variables_reveal_the_site_only_if_they_depend_on_it(study):
    def auroc(change):
        edit_table(study, change)
        run(study, assets=["clinical_baseline"])
        return sql(study, "FROM clinical_baseline").auroc[0]

    edit_study(study, {"outcomes": ["noise"]})
    assert auroc(lambda table: table.assign(noise="same")) == 0.5
    assert auroc(lambda table: table.assign(noise=table.site)) == 1


def test_the_papers_site_tests_equal_scipys(finished_study):
    by_fold = {}
    for (condition, _), rows in sql(finished_study, "FROM predictions WHERE outcome = 'site'").groupby(
        ["condition", "fold"]
    ):
        aurocs = [roc_auc_score(one.site == name, one.score) for name, one in rows.groupby("class")]
        by_fold.setdefault(condition, []).append(np.mean(aurocs))
    row = sql(finished_study, "FROM site_prediction WHERE condition = 'hsv_light'").iloc[0]
    chance = stats.ttest_1samp(by_fold["hsv_light"], 0.5, alternative="greater")
    assert row.p_paper_chance == pytest.approx(chance.pvalue)
    assert row.p_paper_change == pytest.approx(stats.ttest_rel(*by_fold.values()).pvalue)


def test_drops_are_counted_among_predictable_outcomes_over_all_cohorts():
    columns = ["auroc_standard", "auroc_preserved", "q_paper_standard", "q_paper_preserved", "verdict"]
    cohorts = {
        "a": [(0.8, 0.5, 0.01, 0.4, "site_driven"), (0.9, 0.95, 0.01, 0.01, "robust")],
        "b": [(0.7, 0.6, 0.01, 0.04, "inflated"), (0.5, 0.45, 0.5, 0.9, "undetectable")],
    }
    frames = {
        name: pd.DataFrame(rows, columns=columns).assign(condition="none") for name, rows in cohorts.items()
    }
    by_cohort, pooled = summarise_drops(frames)
    assert by_cohort.share_declined.tolist() == [0.5, 1]
    figures = [
        "mean_drop",
        "smallest_drop",
        "largest_drop",
        "predictable",
        "share_declined",
        "share_undetectable",
    ]
    assert pooled.loc[0, figures].tolist() == pytest.approx([0.1, -0.05, 0.3, 3, 2 / 3, 1 / 3])
