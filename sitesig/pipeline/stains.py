"""The steps that fix each condition's target, and measure each slide under it."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import Table
from sitesig.lake.tables.detection import SITE_NORMALIZERS
from sitesig.lake.tables.slides import IMAGE_STATISTICS, SLIDE_OVERVIEWS, STAIN_NORMALIZERS, TILE_FILES
from sitesig.models.settings import Precision
from sitesig.parallel import stream_map
from sitesig.pipeline.checks import SLIDES_ACCOUNTED_FOR
from sitesig.pipeline.detection.normalizers import open_normalizer
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.stain.names import AUGMENTATIONS, CODE_VERSION, CYCLEGAN

if TYPE_CHECKING:
    from sitesig.stain.conditions import Condition

_PIXELS_PER_SECOND = 30e6
_TILES_FOR_SLIDE_ESTIMATE = 16
_CYCLEGANS_KEPT_OPEN = 4


def fit_normalizers(scope: Scope) -> Record:
    names, written = scope.settings.conditions if scope.cohort.has_slides else (), scope.settings.stain_target
    target = scope.study.existing(written, "stain_target") if written else None
    inputs = {"stain_target": scope.lake.digest(target)} if target else {}

    def make() -> dict[Table, pd.DataFrame]:
        parameters = _fit(names, target) if names else []
        if target:
            scope.require_unchanged(target, inputs["stain_target"])
        return {STAIN_NORMALIZERS: pd.DataFrame({"condition": names, "parameters": parameters})}

    return scope.derive(
        "stain_normalizers", CODE_VERSION, make, inputs=inputs, settings={"conditions": names}
    )


def _fit(names: Sequence[str], target: Path | None) -> list[str]:
    from PIL import Image

    from sitesig.stain.conditions import fit_condition

    try:
        image = np.asarray(Image.open(target).convert("RGB")) if target else None
        return [json.dumps({} if name == CYCLEGAN else fit_condition(name, image)) for name in names]
    except (OSError, Image.DecompressionBombError, InputError) as error:
        if target is None:
            raise
        raise InputError(
            f"{target} cannot be the `stain_target` ({error}). Give a PNG, JPEG or TIFF tile of H&E tissue."
        ) from error


def condition_settings(scope: Scope) -> list[dict[str, Any]]:
    """For each condition, all that decides what it does to pixels."""
    return [
        {"condition": row.condition, "target": json.loads(row.parameters), "stain_version": CODE_VERSION}
        for row in scope.frame(STAIN_NORMALIZERS).itertuples()
    ]


def conditions_by_site(scope: Scope, sites: Iterable[str]) -> dict[str, list[dict[str, Any]]]:
    """`condition_settings` as they apply to each site's slides."""
    shared = condition_settings(scope)
    if all(one["condition"] != CYCLEGAN for one in shared):
        return dict.fromkeys(sites, shared)
    precision = scope.settings.model.precision
    own = {
        row.site: {"record": row.record, "sha256": row.sha256, "precision": precision}
        for row in scope.frame(SITE_NORMALIZERS).itertuples()
    }
    return {
        site: [one | {"target": own.get(site, {})} if one["condition"] == CYCLEGAN else one for one in shared]
        for site in sites
    }


def slide_condition(scope: Scope, settings: Mapping[str, Any], tile_file: Path) -> "Condition":
    """A condition, ready for one slide's tiles."""
    from sitesig.stain.artefact import WithArtefact

    condition = _open_condition(scope, settings)
    if factors := settings.get("artefact"):
        condition = WithArtefact(condition, factors)
    return condition.for_stored_slide(partial(slide_sample, tile_file))


@lru_cache(maxsize=_CYCLEGANS_KEPT_OPEN)
def _site_cyclegan(scope: Scope, record: str, sha256: str, precision: Precision | None) -> "Condition":
    return open_normalizer(scope, record, precision)


def _open_condition(scope: Scope, settings: Mapping[str, Any]) -> "Condition":
    from sitesig.stain.conditions import Condition, load_condition

    if settings["condition"] != CYCLEGAN:
        return load_condition(settings["condition"], settings["target"])
    # The site that the CycleGANs aim at stays as it is.
    return _site_cyclegan(scope, **settings["target"]) if settings["target"] else Condition()


def slide_sample(tile_file: Path) -> np.ndarray:
    """The tiles from which a slide's own stain is estimated."""
    from sitesig.slides.tile_file import sample_tiles

    return sample_tiles(tile_file, _TILES_FOR_SLIDE_ESTIMATE)


def example_tiles(scope: Scope, tile_file: StoredFile) -> dict[str, np.ndarray]:
    """One of a slide's tiles under each condition."""
    path, slides = scope.path(tile_file), scope.frame(TILE_FILES)
    sample, site = slide_sample(path), slides.loc[slides["file"] == tile_file.path, "site"].iloc[0]
    tile, seed = sample[None, len(sample) // 2], int(tile_file.sha256[:16], 16)
    return {
        settings["condition"]: slide_condition(scope, settings, path).apply(tile, seed=seed).tiles[0]
        for settings in conditions_by_site(scope, [site])[site]
    }


def _plan(scope: Scope) -> list[Task]:
    SLIDES_ACCOUNTED_FOR.enforce(scope)
    # Augmentations vary tiles at random, and a CycleGAN knows only their scale; neither suits an overview.
    conditions = [
        one for one in condition_settings(scope) if one["condition"] not in (*AUGMENTATIONS, CYCLEGAN)
    ]
    return [
        Task(
            Work("measure_slide", 1, {"overview": slide.sha256}, condition),
            {"file": slide.file, "slide": slide.slide, "patient": slide.patient, "site": slide.site},
            0.005 + slide.pixels / _PIXELS_PER_SECOND,
        )
        for slide in scope.frame(SLIDE_OVERVIEWS).itertuples()
        for condition in conditions
    ]


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    from sitesig.slides.overview_file import read_overview
    from sitesig.slides.statistics import image_statistics

    def measure(of_slide: list[Task]) -> list[None]:
        file = StoredFile(path=of_slide[0].arguments["file"], sha256=of_slide[0].work.inputs["overview"])
        rgb, mask = read_overview(scope.path(file))
        with scope.lake.writing_all([task.work for task in of_slide]) as drafts:
            for draft in drafts:
                treated = _open_condition(scope, draft.work.settings).apply_to_image(rgb, mask)
                draft.facts = image_statistics(treated, mask)
        return [None] * len(of_slide)

    slides = (list(group) for _, group in groupby(tasks, lambda task: task.arguments["file"]))
    return chain.from_iterable(stream_map(measure, slides))


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    def make() -> dict[Table, pd.DataFrame]:
        rows = [
            {
                **one.task.arguments,
                "condition": one.task.work.settings["condition"],
                "statistic": name,
                "value": value,
            }
            for one in finished
            for name, value in one.stored().facts.items()
        ]
        return {IMAGE_STATISTICS: pd.DataFrame(rows)}

    records = [one.stored() for one in finished]
    return scope.derive(
        "collect_statistics", 1, make, reads=[SLIDE_OVERVIEWS, STAIN_NORMALIZERS], records=records
    )


MEASURE_SLIDES = FanOut("measuring slides", _plan, _compute, _collect)
