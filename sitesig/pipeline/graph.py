"""The graph: each asset, the step that makes it, and what it follows. Steps stand in an order that runs."""

from collections.abc import Sequence
from dataclasses import replace

from sitesig.errors import InputError
from sitesig.pipeline import (
    activations,
    baseline,
    changes,
    checkpoints,
    embeddings,
    error_rates,
    folds,
    heterogeneity,
    mitigations,
    patients,
    predictions,
    report,
    simulation,
    site_prediction,
    slide_manifest,
    sources,
    stains,
    summary,
    user_features,
    verdicts,
    visits,
)
from sitesig.pipeline.detection.steps import DETECTION_STEPS, SITE_CYCLEGANS
from sitesig.pipeline.step import Step
from sitesig.settings import suggest
from sitesig.study.file import Study


def _on_a_gpu_if_fine_tuning(step: Step) -> tuple[Step, Step]:
    """The step in two forms, of which a study wants one at most."""
    return (
        replace(step, wanted=lambda settings: step.wanted(settings) and not settings.model.fine_tunes),
        replace(step, wanted=lambda settings: step.wanted(settings) and settings.model.fine_tunes, gpu=True),
    )


_CLINICAL = (
    Step(
        {"clinical_sources": "The cohort's tables and snapshots of TCGA's services, and its list of slides."},
        sources.observe_sources,
        reads_sources=True,
    ),
    Step(
        {"user_features": "The user's own features, and which of their columns were taken for features."},
        user_features.read_user_features,
        reads_sources=True,
    ),
    Step(
        {"patients": "Patients with their sites, slides and labels, and the reason for each one left out."},
        patients.build_patients,
        after=["clinical_sources", "user_features"],
    ),
    Step(
        {"clinical_heterogeneity": "Chi-squared tests of whether each outcome differs between sites."},
        heterogeneity.compare_outcomes,
        after=["patients"],
    ),
    Step(
        {"fold_assignments": "For each outcome, standard folds and folds that keep every site whole."},
        folds.assign_folds,
        after=["patients"],
    ),
)
_IMAGES = (
    Step(
        {"slide_manifest": "Each slide and outline, identified by its content."},
        slide_manifest.identify_slides,
        after=["patients"],
        reads_sources=True,
    ),
    Step(
        {
            "tile_store": "Each kept slide's tiles, in one file with their coordinates.",
            "slide_qc": "How each slide was scanned and what it yielded, or why it was left out.",
            "slide_overviews": "Each kept slide at 5 µm per pixel, with the mask of its tissue or outline.",
        },
        visits.VISIT_SLIDES,
        after=["slide_manifest"],
    ),
    Step(
        {"stain_normalizers": "The target of each stain condition, which no slide of the cohort influences."},
        stains.fit_normalizers,
        reads_sources=True,
    ),
    Step(
        {"image_statistics": "First-order and Haralick statistics of each slide, under each normalisation."},
        stains.MEASURE_SLIDES,
        after=["slide_overviews", "stain_normalizers"],
    ),
    Step(
        {"image_heterogeneity": "Tests of whether image statistics and scan settings differ between sites."},
        heterogeneity.compare_images,
        after=["image_statistics", "slide_qc"],
    ),
)
_MODELS = (
    SITE_CYCLEGANS,
    Step(
        {"tile_embeddings": "Every tile through the pinned encoder, once under each condition."},
        embeddings.EMBED_TILES,
        after=["tile_store", "stain_normalizers", "site_normalizers"],
        gpu=True,
    ),
    *_on_a_gpu_if_fine_tuning(
        Step(
            {"model_checkpoints": "A model for site and for each outcome, per condition, scheme and fold."},
            checkpoints.FIT_MODELS,
            after=["tile_embeddings", "fold_assignments"],
        )
    ),
    Step(
        {"predictions": "Each patient's scores from the models that were not trained on them."},
        predictions.predict,
        after=["model_checkpoints"],
    ),
)
_EXPERIMENTS = (
    Step(
        {"clinical_baseline": "How well the site can be told from clinical variables, without any image."},
        baseline.predict_site_from_table,
        after=["fold_assignments"],
        wanted=lambda settings: settings.has_slides,
    ),
    *_on_a_gpu_if_fine_tuning(
        Step(
            {"activation_maps": "UMAP of the last layer's activations, with a mosaic of its tiles."},
            activations.MAP_ACTIVATIONS,
            after=["model_checkpoints"],
            wanted=lambda settings: settings.has_slides and bool(settings.mosaic_conditions),
        )
    ),
    Step(
        {"simulation": "What a confounder and a staining artefact, planted in one site, let a model learn."},
        simulation.SIMULATE,
        after=["tile_embeddings"],
        gpu=True,
        wanted=lambda settings: any(cohort.simulation for cohort in settings.cohorts.values()),
    ),
)
_RESULTS = (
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
        {"error_rates": "False positives and negatives by site and subgroup, under both kinds of fold."},
        error_rates.count_errors,
        after=["predictions"],
    ),
    Step(
        {"mitigations": "Conditions, encoders and corrections, ranked by site signal left and biology kept."},
        mitigations.TRY_CORRECTIONS,
        after=["tile_embeddings", "fold_assignments"],
    ),
    Step(
        {"cohort_changes": "The patients, labels, slides and verdicts that came, went or changed."},
        changes.track_changes,
        after=["outcome_bias"],
    ),
)
_PUBLICATION = (
    Step(
        {"study_summary": "The fall in AUROC across outcomes and cohorts, and which cohorts are missing."},
        summary.summarise,
        after=[
            *summary.RESULT_ASSETS,
            *(asset for step in (*_EXPERIMENTS, *DETECTION_STEPS) for asset in step.assets),
        ],
        per_cohort=False,
    ),
    Step(
        {"bias_report": "The report: one HTML file that opens offline. [Open the latest](/report)."},
        report.write_report,
        after=["study_summary"],
        per_cohort=False,
    ),
    Step(
        {"catalog": "Every current table in one DuckDB file, for `sitesig sql` or any DuckDB client."},
        summary.build_catalog,
        # These are named too, since a run of a few assets has the catalog without the summary.
        after=["study_summary", *(step.name for step in DETECTION_STEPS)],
        per_cohort=False,
    ),
)
# Dagster lists groups by name, hence the numbers.
_STEPS_OF_GROUP = {
    "1_clinical": _CLINICAL,
    "2_images": _IMAGES,
    "3_models": _MODELS,
    "4_results": (*_RESULTS, *_EXPERIMENTS),
    "5_detection": DETECTION_STEPS,
    "6_report": _PUBLICATION,
}
GROUP_OF_STEP = {step.name: group for group, steps in _STEPS_OF_GROUP.items() for step in steps}


def steps_of(study: Study) -> list[Step]:
    """The steps that this study wants, each following only such steps."""
    steps = [step for group in _STEPS_OF_GROUP.values() for step in group if step.wanted(study.settings)]
    present = {asset for step in steps for asset in step.assets}
    return [
        replace(
            step,
            after=[asset for asset in dict.fromkeys(step.after) if asset in present],
            gpu=step.gpu and study.settings.has_slides,
        )
        for step in steps
    ]


def assets_of(study: Study, *, per_cohort: bool) -> list[str]:
    return [asset for step in steps_of(study) if step.per_cohort == per_cohort for asset in step.assets]


def select_assets(study: Study, selection: Sequence[str]) -> set[str]:
    """The selection with all that it needs upstream; everything, if it is empty."""
    step_of = {asset: step for step in steps_of(study) for asset in step.assets}
    chosen: set[str] = set()
    waiting = list(selection or step_of)
    while waiting:
        asset = waiting.pop()
        if asset not in step_of:
            raise InputError(f"This study has no asset '{asset}'. {suggest(asset, step_of)}")
        if asset not in chosen:
            chosen.add(asset)
            waiting += [*step_of[asset].assets, *step_of[asset].after]
    return chosen


def select_cohorts(study: Study, selection: Sequence[str]) -> list[str]:
    for name in selection:
        if name not in study.settings.cohorts:
            raise InputError(f"{study.path} has no cohort '{name}'. {suggest(name, study.settings.cohorts)}")
    return [name for name in study.settings.cohorts if name in selection or not selection]
