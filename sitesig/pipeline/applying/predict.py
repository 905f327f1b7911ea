"""Scores and heat maps for new slides, or for another cohort of the study."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from sitesig.bias.auroc import fold_aurocs, macro_average
from sitesig.clinical.columns import unit_of
from sitesig.errors import InputError
from sitesig.lake.schema import read_frame
from sitesig.lake.tables.clinical import LABELS
from sitesig.pipeline.applying.ensemble import Ensemble, SlideScores
from sitesig.pipeline.applying.new_slides import NewSlide, cohort_slides, cut_slides, list_slides
from sitesig.pipeline.datasets import pool_slides
from sitesig.pipeline.graph import select_cohorts
from sitesig.pipeline.scope import Scope
from sitesig.report.heat_map import draw_heat_map
from sitesig.settings import suggest
from sitesig.slides.tile_file import read_tiles
from sitesig.spreadsheet import write_csv
from sitesig.stain.names import CYCLEGAN
from sitesig.study.file import Study, load_study

_MARK, _MAPS = ".sitesig-predict", "heat_maps"
_SCORES, _ACCURACY = "predictions.csv", "accuracy.csv"
_COLUMNS = ["slide", "patient", "outcome", "class", "score", "tiles", "models", "heat_map", "excluded_reason"]


@dataclass(frozen=True)
class Prediction:
    scores: pd.DataFrame  # a row per slide, outcome and class; one row for a slide that was left out
    accuracy: pd.DataFrame  # outcome, n and auroc, where the slides have labels
    folder: Path


def predict(
    study: str | Path,
    slides: str | Path | Sequence[str | Path] = (),
    *,
    out: str | Path,
    on: str | None = None,
    cohort: str | None = None,
    outcomes: Sequence[str] = (),
    condition: str | None = None,
    mpp: float | None = None,
    regions: str | Path | None = None,
) -> Prediction:
    """Apply the models of `cohort` to `slides` (files or folders), or to the study's cohort `on`."""
    places = [Path(place) for place in ([slides] if isinstance(slides, str | Path) else slides)]
    if bool(places) == bool(on):
        raise InputError("Give either slides, or another of the study's cohorts with --on, but not both.")
    loaded, folder = load_study(study), Path(out).resolve()
    scope = Scope(loaded, _choose_cohort(loaded, cohort, on))
    condition = condition or scope.conditions[0]
    if condition not in scope.conditions:
        raise InputError(f"The study has no condition '{condition}'. {suggest(condition, scope.conditions)}")
    if condition == CYCLEGAN:
        raise InputError(
            "A CycleGAN is fitted for one site, and these slides have none. Give another --condition."
        )
    if on:
        external = Scope(loaded, _choose_cohort(loaded, on, None))
        stored, labels = cohort_slides(external), external.frame(LABELS)
        new, total = iter(stored), len(stored)
    else:
        files, labels = list_slides(places), pd.DataFrame(columns=LABELS.column_names)
        new, total = cut_slides(scope, files, mpp, Path(regions) if regions else None), len(files)
    ensemble, rows = Ensemble(scope, [outcomes] if isinstance(outcomes, str) else outcomes, condition), []
    ensemble.refuse_unknown_classes(labels)
    _claim(
        folder,
        [*places, *(loaded.locate(one.slides) for one in loaded.settings.cohorts.values() if one.slides)],
    )
    with TemporaryDirectory(prefix=".", dir=folder) as aside:
        Path(aside, _MAPS).mkdir()
        for number, slide in enumerate(new, start=1):
            scope.report_progress("scoring slides", number - 1, total)
            rows += _describe(scope, slide, ensemble, Path(aside), number)
        scope.report_progress("scoring slides", total, total)
        scores = pd.DataFrame(rows, columns=_COLUMNS).astype({"tiles": "Int64", "models": "Int64"})
        accuracy = pd.DataFrame(_accuracy(scores, labels), columns=["outcome", "n", "auroc"])
        for name, table in {_SCORES: scores, _ACCURACY: accuracy}.items():
            if len(table):
                write_csv(Path(aside, name), table)
        if scores["score"].notna().any() or not (folder / _SCORES).exists():
            _replace_results(folder, Path(aside))
    return Prediction(scores, accuracy, folder)


def _choose_cohort(study: Study, name: str | None, other: str | None) -> str:
    named = select_cohorts(study, [name] if name else [])
    found = [one for one in named if study.settings.cohorts[one].has_slides and one != other]
    if not found:
        raise InputError(
            "Prediction needs a cohort of slides with models, and other slides to apply them to."
        )
    if len(found) > 1:
        raise InputError(f"Say whose models to use with --cohort: {', '.join(found)}.")
    return found[0]


def _claim(folder: Path, slide_folders: Sequence[Path]) -> None:
    if any(folder.is_relative_to(place.resolve()) for place in slide_folders):
        raise InputError(f"Heat maps in {folder} would be taken for slides. Give --out a folder elsewhere.")
    if not (folder / _MARK).exists() and (folder.is_file() or any(folder.glob("*"))):
        raise InputError(f"{folder} holds files of yours. Give --out a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()


def _results_in(folder: Path) -> list[Path]:
    return [file for name in (_SCORES, _ACCURACY, f"{_MAPS}/[0-9]*-*.png") for file in folder.glob(name)]


def _replace_results(folder: Path, aside: Path) -> None:
    for earlier in _results_in(folder):
        earlier.unlink()
    (folder / _MAPS).mkdir(exist_ok=True)
    for file in _results_in(aside):
        file.replace(folder / file.relative_to(aside))


def _describe(
    scope: Scope, slide: NewSlide, ensemble: Ensemble, folder: Path, number: int
) -> list[dict[str, Any]]:
    row: dict[str, Any] = {"slide": slide.slide, "patient": slide.patient}
    found = {} if slide.excluded_reason else ensemble.score(slide)
    if not found:
        return [{**row, "excluded_reason": slide.excluded_reason or "every model was trained on its patient"}]
    name = re.sub(r"[^\w.-]+", "_", slide.slide)[-60:]
    picture = f"{_MAPS}/{number:04d}-{name}.png"
    corners = read_frame(slide.tile_file, ["x", "y"]).to_numpy()
    cells = np.rint((corners - corners.min(axis=0)) * slide.mpp / scope.settings.tiles.um).astype(int)
    tiles = (tile for batch in read_tiles(slide.tile_file) for tile in batch)
    draw_heat_map(folder / picture, slide.slide, cells, tiles, dict(map(_panel, found, found.values())))
    row |= {"tiles": slide.tiles, "heat_map": picture}
    return [
        {**row, "outcome": outcome, "class": name, "score": score, "models": scores.models}
        for outcome, scores in found.items()
        for name, score in scores.whole.items()
    ]


def _panel(outcome: str, scores: SlideScores) -> tuple[str, np.ndarray]:
    """Of two classes always the same one, so that slides can be compared; of more, the likeliest."""
    shown = scores.whole.index[-1] if len(scores.whole) == 2 else scores.whole.idxmax()
    return f"{outcome}: {shown} ({scores.whole[shown]:.2f})", scores.by_tile[shown].to_numpy()


def _accuracy(scores: pd.DataFrame, labels: pd.DataFrame) -> Iterator[tuple[str, int, float]]:
    for outcome, truth in labels.groupby("outcome", sort=False):
        rows, unit = scores[scores["outcome"] == outcome], unit_of(truth)
        if rows.empty:
            continue
        wide = rows.pivot(index=["slide", "patient", "tiles"], columns="class", values="score")
        keys = wide.index.to_frame()
        pooled = pool_slides(wide.fillna(0), keys["tiles"].to_numpy(int), keys[unit].to_numpy())
        label = truth.set_index(unit)["label"].reindex(pooled.index).dropna()
        if len(label):
            is_class = label.to_numpy(str)[:, None] == wide.columns.to_numpy(str)
            aurocs = fold_aurocs(pooled.loc[label.index].to_numpy(), is_class, np.zeros(len(label), int))
            yield str(outcome), len(label), macro_average(aurocs)
