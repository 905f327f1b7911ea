"""Tables that answer the study's questions."""

from sitesig.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table
from sitesig.lake.tables.columns import (
    CONDITION,
    FOLD,
    OUTCOME,
    P_VALUE,
    PATIENT,
    Q_VALUE,
    SCHEME,
    SCORE,
    SITE,
    with_interval,
)

PAPER_TESTS = ("standard", "preserved", "drop")
_COHORT = Column("cohort", TEXT, "The cohort's name")

_SITE_AUROC = (
    CONDITION,
    Column("n", INTEGER, "Patients"),
    Column("sites", INTEGER, "Sites"),
    Column("auroc", NUMBER, "One-versus-rest AUROC, averaged over sites and folds"),
    Column("ci_low", NUMBER, "Lower end of its 95% interval"),
    Column("ci_high", NUMBER, "Upper end of its 95% interval"),
    P_VALUE,
    Q_VALUE,
    Column("p_paper_chance", NUMBER, "Howard et al.'s one-sided t-test of the folds' AUROCs against 0.5"),
    Column("q_paper_chance", NUMBER, "The same, adjusted over the conditions"),
)

SITE_PREDICTION = Table(
    "site_prediction",
    "site_prediction",
    "How well a model tells the large sites apart",
    (
        *_SITE_AUROC,
        Column("p_paper_change", NUMBER, "Their two-sided paired t-test against the first condition"),
        Column("q_paper_change", NUMBER, "The same, adjusted over the conditions"),
    ),
)
CLINICAL_BASELINE = Table(
    "clinical_baseline",
    "clinical_baseline",
    "How well the outcomes and subgroups alone tell the large sites apart",
    _SITE_AUROC,
)
CLINICAL_BASELINE_SCORES = Table(
    "clinical_baseline_scores",
    "clinical_baseline",
    "The out-of-fold scores behind that figure",
    (CONDITION, FOLD, PATIENT, SITE, *SCORE),
)
OUTCOME_BIAS = Table(
    "outcome_bias",
    "outcome_bias",
    "For each outcome and condition, how much accuracy survives at unseen sites",
    (
        OUTCOME,
        CONDITION,
        Column("n", INTEGER, "Patients scored; slides, for a slide outcome"),
        *with_interval("auroc_standard", "AUROC under standard folds"),
        *with_interval("auroc_preserved", "AUROC at unseen sites"),
        *with_interval("auroc_within_site", "AUROC at unseen sites, over pairs from one site"),
        Column("auroc_site_only", NUMBER, "AUROC of knowing the site and nothing else"),
        *with_interval("inflation", "Standard minus within-site AUROC"),
        Column("p_signal", NUMBER, "p-value for signal within sites"),
        Column("q_signal", NUMBER, "The same, adjusted over the cohort's outcomes"),
        Column("p_inflation", NUMBER, "p-value for inflation"),
        Column("q_inflation", NUMBER, "The same, adjusted over the cohort's outcomes"),
        Column("signal_test", TEXT, "refitted, or fixed_scores for scores that cannot be refitted"),
        Column("p_outcome_by_site", NUMBER, "p-value for prevalence differing between sites"),
        Column("p_scores_by_site", NUMBER, "p-value for scores depending on site, given the outcome"),
        Column("p_paper_standard", NUMBER, "Howard et al.'s t-test of standard AUROC above 0.5"),
        Column("p_paper_preserved", NUMBER, "Their t-test of unseen-site AUROC above 0.5"),
        Column("p_paper_drop", NUMBER, "Their t-test of standard above unseen-site AUROC"),
        *(
            Column(f"q_paper_{test}", NUMBER, f"p_paper_{test}, adjusted over the outcome's conditions")
            for test in PAPER_TESTS
        ),
        Column("average_precision_standard", NUMBER, "Area under the precision-recall curve"),
        Column("average_precision_preserved", NUMBER, "The same at unseen sites"),
        Column("average_precision_chance", NUMBER, "The same for random scores"),
        Column("brier_standard", NUMBER, "Brier score"),
        Column("brier_preserved", NUMBER, "The same at unseen sites"),
        Column("calibration_error_standard", NUMBER, "Expected calibration error"),
        Column("calibration_error_preserved", NUMBER, "The same at unseen sites"),
        Column("verdict", TEXT, "robust, unresolved, inflated, site_driven, undetectable or not_assessable"),
        Column("reason", TEXT, "The verdict in plain words"),
    ),
)
ERROR_RATES = Table(
    "error_rates",
    "error_rates",
    "How often each class is wrongly called or missed, in each site and subgroup",
    (
        OUTCOME,
        CONDITION,
        SCHEME,
        Column("grouped_by", TEXT, "site, or a subgroup's column"),
        Column("subgroup", TEXT, "The site or subgroup"),
        Column("positive_class", TEXT, "The class that counts as positive"),
        Column("negatives", INTEGER, "Patients without that class"),
        *with_interval("false_positive_rate", "The share of them who are called for it"),
        Column("positives", INTEGER, "Patients with that class"),
        *with_interval("false_negative_rate", "The share of them who are not called for it"),
        Column("called", INTEGER, "Patients called for that class"),
        *with_interval("false_discovery_rate", "The share of those calls that are wrong"),
    ),
)
MITIGATIONS = Table(
    "mitigations",
    "mitigations",
    "For each outcome, every condition or encoder with every correction, best first",
    (
        OUTCOME,
        Column("rank", INTEGER, "By within-site AUROC less any inflation"),
        CONDITION,
        Column("correction", TEXT, "What was fitted inside each training fold"),
        *with_interval("site_auroc", "Site signal left, among sites of ten patients or more"),
        Column("auroc_standard", NUMBER, "AUROC under standard folds"),
        Column("auroc_preserved", NUMBER, "AUROC at unseen sites"),
        *with_interval("auroc_within_site", "Biological signal kept"),
        Column("inflation", NUMBER, "Standard minus within-site AUROC"),
        Column(
            "robustness_index", NUMBER, "Of neighbours that share class or site, the share with the class"
        ),
        Column("robustness_baseline", NUMBER, "The same by chance"),
        Column("knn_accuracy", NUMBER, "Balanced accuracy of the neighbours' vote"),
    ),
)
COHORT_CHANGES = Table(
    "cohort_changes",
    "cohort_changes",
    "What came, went or changed when the cohort last differed from the run before",
    (
        Column("kind", TEXT, "patient, label, slide or verdict"),
        Column("change", TEXT, "added, removed or changed"),
        Column("name", TEXT, "The patient or slide; for a verdict, the condition"),
        OUTCOME,
        Column("before", TEXT, "The site, class, slide digest or verdict before"),
        Column("after", TEXT, "The same, now"),
    ),
)
_CELL = (
    CONDITION,
    Column("confounder_share", NUMBER, "The share of target patients who have the confounder"),
    Column("artefact_share", NUMBER, "The share of them whose slides have the artefact"),
)
SIMULATION = Table(
    "simulation",
    "simulation",
    "How well target patients of one site are told from controls, as a confounder and an artefact are added",
    (
        *_CELL,
        SITE,
        Column("confounder", TEXT, "The outcome and its class"),
        Column("targets", INTEGER, "Target patients; there are twice as many controls"),
        Column("draws", INTEGER, "Draws of patients"),
        Column("auroc", NUMBER, "AUROC, averaged over folds and draws"),
        Column("auroc_sd", NUMBER, "Its standard deviation between draws"),
    ),
)
SIMULATION_SCORES = Table(
    "simulation_scores",
    "simulation",
    "The out-of-fold scores behind those figures",
    (
        *_CELL,
        Column("draw", INTEGER, "From 1"),
        FOLD,
        PATIENT,
        Column("target", FLAG, "Whether the patient is a target"),
        Column("altered", FLAG, "Whether their slides have the artefact"),
        SCORE[1],
    ),
)
_DROPS = (
    CONDITION,
    Column("outcomes", INTEGER, "Outcomes that could be assessed"),
    Column("mean_drop", NUMBER, "Mean of standard minus unseen-site AUROC"),
    Column("smallest_drop", NUMBER, "Its minimum"),
    Column("largest_drop", NUMBER, "Its maximum"),
    Column("with_signal", INTEGER, "Outcomes that are robust, unresolved or inflated"),
    Column("overstated", INTEGER, "Outcomes that are inflated or site_driven"),
    Column("predictable", INTEGER, "Outcomes above chance under standard folds, by Howard et al.'s test"),
    Column("share_declined", NUMBER, "The share of those whose AUROC falls at unseen sites"),
    Column("share_undetectable", NUMBER, "The share of those that the same test no longer detects there"),
)
STUDY_SUMMARY = Table(
    "study_summary",
    "study_summary",
    "The fall from standard to unseen-site AUROC over a cohort's outcomes",
    (_COHORT, *_DROPS),
)
POOLED_SUMMARY = Table("pooled_summary", "study_summary", "The same fall over all cohorts' outcomes", _DROPS)
COHORT_STATUS = Table(
    "cohort_status",
    "study_summary",
    "Which of the study's cohorts have current results",
    (_COHORT, Column("missing_reason", TEXT, "Why it has none; null if it has")),
)
