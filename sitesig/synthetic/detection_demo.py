"""The detection demo: biopsies from a development centre and two others, whose slides are also rescanned."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sitesig.parallel import stream_map
from sitesig.study.file import STUDY_FILE
from sitesig.synthetic.biopsy import BENIGN, CANCER, PIN, STROMA, draw_biopsy, outline_stretch
from sitesig.synthetic.demo import refuse_to_overwrite
from sitesig.synthetic.scanning import SiteLook, write_slide


@dataclass(frozen=True)
class _Centre:
    staining: tuple[float, float]  # how strongly its lab stains with haematoxylin and eosin
    scanner: SiteLook


_DEVELOPMENT = "development"
_CENTRES = {
    _DEVELOPMENT: _Centre(
        (1.0, 1.0), SiteLook(np.array([[0.91, 0.98, 0.41], [0.14, 1.05, 0.31]]), 0.6, 2, 85, "GENA")
    ),
    # Darker, bluer and soft.
    "centre_b": _Centre(
        (1.04, 0.97), SiteLook(np.array([[1.55, 1.5, 0.5], [0.5, 1.15, 0.3]]), 1.5, 2, 85, "GENB")
    ),
    # Paler, redder and sharp.
    "centre_c": _Centre(
        (0.96, 1.04), SiteLook(np.array([[0.42, 0.62, 0.3], [0.08, 1.0, 0.42]]), 0.3, 3, 85, "GENC")
    ),
}
_STRETCHES = 4
_SHARE_OF_CLASS = {BENIGN: 0.55, STROMA: 0.33, PIN: 0.12}
_ANNOTATED_SHARE = 0.7
_STAINING_SPREAD = 0.04
_FIRST_LINE = (
    "# Written by `sitesig demo --kind detection`, which replaces this file and biopsies/ each time."
)
_COHORT = """  {name}:
    tables: [biopsies/{name}/slides.csv]
    slides: biopsies/{name}/slides/
"""
_SETTINGS = """detection:
  development: development
  tests: [centre_b, centre_c]
  rescans: {centre_b: centre_b_rescanned, centre_c: centre_c_rescanned}
  outcome: cancer
  cancer_classes: [adenocarcinoma]
  patches: {px: 48, mpp: 2, per_class: 16}
  architecture: {width: 0.125, levels: 3, dropout: 0.2, classifier_weights: null}
  training: {learning_rate: 0.003, batch: 8, steps: 30, epochs: 6, patience: 2, tuning_patches: 96}
cyclegan: {px: 32, epochs: 4, steps: 70, halve_every: 1, learning_rate: 0.002}
tiles: {px: 64, um: 128, max_per_slide: 4}
conditions: [none, wsics]
corrections: []
mosaics: []
"""


def write_detection_demo(folder: Path, *, seed: int, patients: int = 36, test_patients: int = 25) -> Path:
    """Write the slides, annotations, tables and the study file, whose path is returned."""
    study, cohorts = folder / STUDY_FILE, ""
    refuse_to_overwrite(folder, _FIRST_LINE, ["biopsies"])
    for name in _CENTRES:
        cohorts += _COHORT.format(name=name) + "    slide_outcomes: [cancer]\n"
        if name == _DEVELOPMENT:
            cohorts += f"    regions: biopsies/{name}/annotations/\n"
        else:
            cohorts += _COHORT.format(name=f"{name}_rescanned")
    folder.mkdir(parents=True, exist_ok=True)
    header = f"{_FIRST_LINE}\ntitle: sitesig detection demo (seed {seed})\ngenerated: true\nseed: {seed}\n"
    study.write_text(f"{header}cohorts:\n{cohorts}{_SETTINGS}", encoding="utf-8")
    for number, name in enumerate(_CENTRES):
        _write_centre(folder / "biopsies", name, test_patients if number else patients, [seed, number])
    return study


def _write_centre(folder: Path, name: str, patients: int, seed: list[int]) -> None:
    centre, annotated = _CENTRES[name], name == _DEVELOPMENT
    scanners = {name: centre.scanner} | (
        {} if annotated else {f"{name}_rescanned": _CENTRES[_DEVELOPMENT].scanner}
    )
    prefix = "A" if annotated else name[-1].upper()
    # As in the paper: half of the development patients have cancer, in one of their slides; tests have more.
    kinds = [(True, False), (False, False)] + ([] if annotated else [(True, True)])
    rows = [
        {
            "patient": f"{prefix}{index + 1:03d}",
            "slide": f"{prefix}{index + 1:03d}-{core + 1}.svs",
            "cancer": has,
        }
        for index in range(patients)
        for core, has in enumerate(kinds[index % len(kinds)])
    ]
    table = pd.DataFrame(rows).assign(site=name).replace({"cancer": {True: "yes", False: "no"}})
    for cohort in scanners:
        (folder / cohort / "slides").mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / cohort / "slides.csv", index=False)
    if annotated:
        (folder / name / "annotations").mkdir(exist_ok=True)

    def write(index: int) -> None:
        rng, slide = np.random.default_rng([*seed, index]), str(rows[index]["slide"])
        stretches = rng.choice(list(_SHARE_OF_CLASS), _STRETCHES, p=list(_SHARE_OF_CLASS.values())).tolist()
        if rows[index]["cancer"]:
            stretches[rng.integers(_STRETCHES)] = CANCER
        tissue = draw_biopsy(stretches, rng) * rng.normal(centre.staining, _STAINING_SPREAD).astype(
            np.float32
        )
        for cohort, scanner in scanners.items():
            write_slide(folder / cohort / "slides" / slide, tissue, scanner, rng)
        if annotated:
            path = (folder / name / "annotations" / slide).with_suffix(".geojson")
            path.write_text(json.dumps(_annotate(stretches, rng)), encoding="utf-8")

    list(stream_map(write, range(len(rows))))


def _annotate(stretches: list[str], rng: np.random.Generator) -> dict[str, object]:
    """Sparse annotations: all cancer, and most of the rest."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [outline_stretch(index, rng)]},
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for index, name in enumerate(stretches)
        if name == CANCER or index == 0 or rng.random() < _ANNOTATED_SHARE
    ]
    return {"type": "FeatureCollection", "features": features}
