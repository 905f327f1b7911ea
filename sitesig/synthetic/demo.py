"""The demo: a cohort whose four outcomes depend on biology, on site, on both, and on neither."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sitesig.atomic import replacing
from sitesig.errors import InputError
from sitesig.parallel import stream_map
from sitesig.study.file import STUDY_FILE
from sitesig.synthetic.scanning import draw_site_looks, write_slide
from sitesig.synthetic.tissue import Biology, draw_tissue

DEMO_FOLDER = Path("demo")
PLANTED_VERDICTS = {
    "biology_only": "robust",
    "site_only": "site_driven",
    "biology_and_site": "inflated",
    "noise": "undetectable",
}
_SLIDE_PIXELS = 384
_PREVALENCES = (0.2, 0.8)
_FAT_SEPARATION = 1.2  # between the classes of biology_and_site, in standard deviations
_FIRST_LINE = "# Written by `sitesig demo`, which replaces this file, clinical.csv and slides/ each time."
_STUDY = """{first_line}
title: sitesig demo (seed {seed})
generated: true
cohorts:
  demo:
    tables: [clinical.csv]
    slides: slides/
    outcomes: [{outcomes}]
tiles: {{px: 112, um: 128, max_per_slide: 4}}
conditions: [none, macenko, grayscale]
min_site_size: {site_size}
"""
_OWN_NAMES = ("clinical.csv", "slides", "truth.json")


def write_demo(folder: Path, *, seed: int, sites: int = 12, site_size: int = 20) -> Path:
    """Write the slides, the table, the planted verdicts and the study file, whose path is returned."""
    study = folder / STUDY_FILE
    refuse_to_overwrite(folder, _FIRST_LINE, _OWN_NAMES)
    (folder / "slides").mkdir(parents=True, exist_ok=True)
    text = _STUDY.format(
        first_line=_FIRST_LINE, seed=seed, outcomes=", ".join(PLANTED_VERDICTS), site_size=site_size
    )
    study.write_text(text, encoding="utf-8")

    rng = np.random.default_rng(seed)
    looks = draw_site_looks(sites, rng)
    patients = _draw_patients(sites, site_size, rng)

    def write(index: int) -> None:
        patient, own_rng = patients.iloc[index], np.random.default_rng([seed, index + 1])
        tissue = draw_tissue(_SLIDE_PIXELS, Biology(patient["nuclear_radius"], patient["fat_share"]), own_rng)
        with replacing(folder / "slides" / patient["slide"]) as temporary:
            write_slide(temporary, tissue, looks[index // site_size], own_rng)

    list(stream_map(write, range(len(patients))))
    answers = {name: patients[name].map({True: "yes", False: "no"}) for name in PLANTED_VERDICTS}
    patients[["patient", "site", "slide"]].assign(**answers).to_csv(folder / "clinical.csv", index=False)
    (folder / "truth.json").write_text(json.dumps(PLANTED_VERDICTS, indent=1), encoding="utf-8")
    return study


def refuse_to_overwrite(folder: Path, first_line: str, own_names: Sequence[str]) -> None:
    study = folder / STUDY_FILE
    if study.is_file() and study.read_bytes().startswith(first_line.encode()):
        return
    for path in (study, *(folder / name for name in own_names)):
        if path.exists():
            raise InputError(f"{path} exists and is not from a demo. Give the demo a folder of its own.")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the demo a folder of its own.")


def _draw_patients(sites: int, site_size: int, rng: np.random.Generator) -> pd.DataFrame:
    count = sites * site_size

    def with_prevalences(choices: tuple[float, ...]) -> np.ndarray:
        prevalences = rng.permutation(np.resize(choices, sites))
        return np.concatenate(
            [rng.permutation(site_size) < round(share * site_size) for share in prevalences]
        )

    names = [f"P{number:03d}" for number in range(1, count + 1)]
    biology_only, both = with_prevalences((0.5,)), with_prevalences(_PREVALENCES)
    fat = _FAT_SEPARATION * (both - 0.5) + rng.standard_normal(count)
    return pd.DataFrame(
        {
            "patient": names,
            "site": [f"Site {chr(ord('A') + index // site_size)}" for index in range(count)],
            "slide": [f"{name}.svs" for name in names],
            "biology_only": biology_only,
            "site_only": with_prevalences(_PREVALENCES),
            "biology_and_site": both,
            "noise": with_prevalences((0.5,)),
            "nuclear_radius": rng.normal(np.where(biology_only, 4.5, 3.2), 0.22),
            "fat_share": np.clip(0.08 * np.exp(0.5 * fat), 0, 0.3),
        }
    )
