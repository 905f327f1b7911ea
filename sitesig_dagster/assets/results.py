"""The answers, per cohort and for the whole study."""

from sitesig.pipeline import changes, report, site_prediction, summary, verdicts
from sitesig_dagster.assets.factory import Step

STEPS = (
    Step(
        {"site_prediction": "How well the site can be told from a patient's tiles, under each condition."},
        site_prediction.assess_sites,
        after=["predictions"],
    ),
    Step(
        {"outcome_bias": "For each outcome, how much accuracy survives at unseen sites, and the verdict."},
        verdicts.JUDGE_OUTCOMES,
        after=["predictions"],
    ),
    Step(
        {
            "cohort_changes": "The patients, labels, slides and verdicts that came, went or changed."
        },
        changes.track_changes,
        after=["outcome_bias"],
    ),
    Step(
        {"study_summary": "The fall in AUROC across outcomes and cohorts, and which cohorts are missing."},
        summary.summarise,
        after=summary.RESULT_ASSETS,
        per_cohort=False,
    ),
    Step(
        {"bias_report": "The report: one HTML file that opens offline."},
        report.write_report,
        after=["study_summary"],
        per_cohort=False,
    ),
    Step(
        {"catalog": "Every current table in one DuckDB file, for `sitesig sql` or any DuckDB client."},
        summary.build_catalog,
        after=["study_summary"],
        per_cohort=False,
    ),
)
