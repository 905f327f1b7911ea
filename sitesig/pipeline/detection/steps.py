"""The detection experiments' part of the graph."""

from collections.abc import Callable

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.tables import tables_of
from sitesig.pipeline.detection import agreement, maps, networks, normalizers, patches, results, survey
from sitesig.pipeline.detection.sets import split_patients
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.detection.site_normalizers import FIT_SITE_CYCLEGANS
from sitesig.pipeline.fan_out import FanOut
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.step import Step
from sitesig.stain.names import CYCLEGAN

_OF_EACH_COHORT = ("slide_manifest", "tile_embeddings")


def _step(
    asset: str, description: str, run: Callable[[Scope], Record] | FanOut, *after: str, gpu: bool = False
) -> Step:
    """A step that spans cohorts. While one of them is missing its tables are empty."""
    needed = {"slide_manifest", *(name for name in after if name in _OF_EACH_COHORT)}

    def is_ready(scope: Scope) -> bool:
        for name in set(after) - needed:
            scope.manifest(name)  # so that even empty tables go out of date with it
        return not any(
            scope.why_outdated(cohort, name) for cohort in detection_of(scope).role_of for name in needed
        )

    def empty(scope: Scope) -> Record:
        tables = dict.fromkeys(tables_of(asset), pd.DataFrame())
        return scope.derive("detection_waiting", 1, lambda: tables, settings={"asset": asset})

    when_ready: Callable[[Scope], Record] | FanOut
    if isinstance(run, FanOut):
        when_ready = FanOut(
            run.action,
            lambda scope: run.plan(scope) if is_ready(scope) else [],
            run.compute,
            lambda scope, finished: run.collect(scope, finished) if is_ready(scope) else empty(scope),
        )
    else:

        def when_ready(scope: Scope) -> Record:
            return run(scope) if is_ready(scope) else empty(scope)

    return Step(
        {asset: description},
        when_ready,
        after,
        per_cohort=False,
        gpu=gpu,
        reads_sources=run is networks.TRAIN_FOLDS,  # its starting weights may be a folder of the user's
        wanted=lambda settings: settings.detection is not None,
    )


DETECTION_STEPS = (
    _step(
        "detection_slides",
        "Each slide's role, label and tissue, or why it is left out.",
        survey.SURVEY_SLIDES,
        "slide_manifest",
    ),
    _step(
        "detection_sets",
        "Training, tuning, post-processing and test sets, split by patient.",
        split_patients,
        "detection_slides",
    ),
    _step(
        "detection_patches",
        "Patches that lie wholly inside one class's annotation.",
        patches.CUT_PATCHES,
        "detection_slides",
    ),
    _step(
        "fold_networks",
        "Each network, trained on each fold until its tuning loss stops falling.",
        networks.TRAIN_FOLDS,
        "detection_sets",
        "detection_patches",
        gpu=True,
    ),
    _step(
        "fold_maps",
        "Likelihood maps of the slides that each fold's networks were not trained on.",
        maps.MAP_FOLDS,
        "fold_networks",
        gpu=True,
    ),
    _step(
        "final_network",
        "The best network of the cross-validation, trained again on all folds.",
        networks.TRAIN_FINAL,
        "fold_maps",
        gpu=True,
    ),
    _step(
        "centre_normalizers",
        "A WSICS template, and a CycleGAN for each test centre.",
        normalizers.FIT_NORMALIZERS,
        "detection_sets",
        gpu=True,
    ),
    _step(
        "final_maps",
        "Likelihood maps and detected regions of the test slides: original, rescanned and normalised.",
        maps.MAP_FINAL,
        "final_network",
        "centre_normalizers",
        gpu=True,
    ),
    _step(
        "detection_results",
        "Slide scores, ROC analysis and paired tests of the four experiments.",
        results.assess_detection,
        "final_maps",
    ),
    _step(
        "rescan_agreement",
        "How well scores and embeddings agree between two scans of a slide.",
        agreement.compare_rescans,
        "final_maps",
        "tile_embeddings",
    ),
)
SITE_CYCLEGANS = Step(
    {"site_normalizers": "A CycleGAN for each site, fitted on some of that site's own slides."},
    FIT_SITE_CYCLEGANS,
    after=["tile_store"],
    gpu=True,
    wanted=lambda settings: CYCLEGAN in settings.conditions,
)
