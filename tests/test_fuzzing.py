"""Every reader of users' files, given seeded damage: it answers, or refuses with an InputError."""

import json
import os
import random
import re

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sitesig.clinical.cohort import assemble_cohort
from sitesig.clinical.settings import Columns, Outcome
from sitesig.clinical.tcga.files import read_manifest
from sitesig.errors import InputError
from sitesig.features.reading import read_features
from sitesig.slides.outlines.selection import select_area
from sitesig.slides.reading.source import Box
from sitesig.slides.settings import RegionFilter, TileSettings
from sitesig.slides.visit import visit_slide
from sitesig.study.file import load_study
from sitesig.study.presets import write_preset
from tests.slides.scenes import tissue, write_svs

ROUNDS = int(os.environ.get("SITESIG_TEST_FUZZ", 40))
WORDS = (
    b'|\n|\t|0|-1|1e999|NaN|inf|null|true|1,5|99999999999999999999|[]|{}|[[]]|""|"|\'|,|;|:|-|#|*|&|!|~|?|=|<|>'
    b"|%|.|\\|\xff|\x00|\xc2\xb2|&a|*a|!!binary|!!set|!!int|NA|[Unknown]|2020-01-01|patient|site"
).split(b"|")
SQUARE = [[10, 10], [900, 10], [900, 900], [10, 900]]
FRAME = pd.DataFrame(
    {
        "patient": [f"P{n}" for n in range(24)],
        "site": list("ABCD") * 6,
        "er": ["yes", "no", "no"] * 8,
        "age": np.arange(24) * 1.5 + 30,
    }
)
MATRIX = np.random.default_rng(0).normal(size=(24, 3)).round(2)
FEATURES = FRAME[["patient"]].join(pd.DataFrame(MATRIX).add_prefix("f"))


def damaged(content, rng):
    """A few edits of whole words, of lines, or of bytes."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        pattern = rng.choice([rb"[\w.]+", rb"[\w.]+", rb"[^\n]*\n", rb"(?s)."])
        # A binary file keeps its structure at its ends.
        start = rng.choice([0, max(len(content) - 600, 0), rng.randrange(len(content) + 1)])
        if not (parts := list(re.compile(pattern).finditer(content, start, start + 600))):
            continue
        part = rng.choice(parts)
        same_length = rng.randbytes(len(part[0]))
        new = rng.choice(
            [rng.choice(WORDS), rng.choice(WORDS), rng.choice(parts)[0], part[0] * 2, same_length]
        )
        content = content[: part.start()] + new + content[part.end() :]
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.05 else content


def text(content):
    return lambda path: path.write_text(content)


def study(preset):
    return lambda path: write_preset(path.parent, preset)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["features"] = MATRIX


def picture(path):
    Image.fromarray(tissue(200, 200, 1.0)).save(path, dpi=(25400, 25400))


def clinical(path):
    return assemble_cohort(
        [path], columns=Columns(), outcomes=[Outcome(name="er"), Outcome(name="age")], slide_outcomes=()
    )


def outline(path):
    return select_area(path, RegionFilter(), Box(0, 0, 1000, 1000))


def features(path):
    return read_features(path.parent if path.suffix == ".h5" else path, {"table.csv": FRAME}, Columns())


def slide(path):
    qc = visit_slide(path, path.with_name("tiles.parquet"), TileSettings(px=48, um=48), threads=1).qc
    if qc.excluded_reason:
        raise InputError(qc.excluded_reason)
    return qc


GEOJSON = {
    "type": "Feature",
    "properties": {"objectType": "annotation", "classification": {"name": "Tumor"}},
    "geometry": {"type": "MultiPolygon", "coordinates": [[SQUARE, [[50, 50], [90, 50], [90, 90]]]]},
}
ASAP = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>\n' for n, (x, y) in enumerate(SQUARE))
VERTICES = "".join(f'<Vertex X="{x}" Y="{y}"/>\n' for x, y in SQUARE)
CASES = {
    "clinical.csv": (lambda path: FRAME.to_csv(path, index=False), clinical),
    "clinical.xlsx": (lambda path: FRAME.to_excel(path, index=False), clinical),
    "clinical.csv.gz": (lambda path: FRAME.to_csv(path, index=False), clinical),
    **{
        f"{preset}/study.yaml": (study(preset), load_study)
        for preset in ("default", "howard-2021", "swiderska-chadaj-2020")
    },
    "manifest.txt": (text(f"id\tfilename\tmd5\tsize\n{'a' * 36}\ta.svs\t{'b' * 32}\t12\n"), read_manifest),
    "qupath.geojson": (text(json.dumps(GEOJSON)), outline),
    "asap.xml": (
        text(f'<ASAP_Annotations><Annotation Type="Polygon">{ASAP}</Annotation></ASAP_Annotations>'),
        outline,
    ),
    "imagescope.xml": (
        text(f'<Annotations><Annotation><Region Type="2">{VERTICES}</Region></Annotation></Annotations>'),
        outline,
    ),
    "slideflow.csv": (text("ROI_name,X_base,Y_base\n" + "".join(f"a,{x},{y}\n" for x, y in SQUARE)), outline),
    "features.csv": (lambda path: FEATURES.to_csv(path, index=False), features),
    "features.parquet": (FEATURES.to_parquet, features),
    "features.npy": (lambda path: np.save(path, MATRIX), features),
    "features.npz": (
        lambda path: np.savez_compressed(path, x=MATRIX, patient=list(FRAME["patient"])),
        features,
    ),
    "features.h5": (hdf5, features),
    "jpeg.svs": (lambda path: write_svs(path, tissue(400, 400, 0.5), 0.5, "jpeg", (1, 4)), slide),
    "jpeg2000.svs": (lambda path: write_svs(path, tissue(200, 200, 0.5), 0.5, "jpeg2000"), slide),
    "picture.png": (picture, slide),
    "picture.tiff": (picture, slide),
}


@pytest.mark.parametrize("name", CASES)
def test_damage_is_read_or_refused(tmp_path, name):
    (write, read), path, refused = CASES[name], tmp_path / name, 0
    write(path)
    clean = (
        re.sub(rb"(?m)^ *#.*\n| +#.*", b"", path.read_bytes())
        if path.suffix == ".yaml"
        else path.read_bytes()
    )
    path.write_bytes(clean)
    read(path)
    for seed in range(ROUNDS):
        path.write_bytes(damaged(clean, random.Random(seed)))
        try:
            read(path)
        except InputError:
            refused += 1
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise
    assert refused
