"""Input past each stated limit is refused by name, in a process that may use 2 GB."""

import gzip
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import openpyxl
import pytest
import tifffile

CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
from pathlib import Path
from sitesig import extract_tiles
from sitesig.clinical.tables import read_table
from sitesig.errors import InputError
from sitesig.slides.outlines.selection import read_shapes
from sitesig.study.file import load_study

def slide(path):
    extract_tiles(path, path.parent, mpp=0.5)

readers = {"table": read_table, "study": load_study, "outline": read_shapes, "slide": slide}
for path in map(Path, sys.argv[1:]):
    try:
        print(path.name, type(readers[path.parent.name](path)))
    except InputError as error:
        print(path.name, error)
"""


def sparse(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def text(make):
    return lambda path: path.write_text(make())


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "patient"
    book.save(path)


def aliases():
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join(["a0: &a0 [x]", *lines, "cohorts: {c: {tables: *a11}}"])


def shuffled(*before):
    points = np.random.default_rng(0).uniform(0, 1e4, (50_000, 2))
    return json.dumps({"type": "Polygon", "coordinates": [*before, points.tolist()]})


def huge_png(path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">2I5B", 14_000, 14_000, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))


def huge_tiff(side, **layout):
    def write(path):
        pieces = (side // layout["tile"][0]) ** 2 if "tile" in layout else 1
        shape = {"shape": (side, side, 3), "dtype": np.uint8}
        tifffile.imwrite(path, iter([b"x"] * pieces), compression="zlib", **shape, **layout)

    return write


CASES = {
    "table/large.csv": (sparse(2**30 + 1), "1 GiB"),
    "table/packed.csv.gz": (lambda path: path.write_bytes(gzip.compress(b"0" * 2**20) * 4000), "1 GiB"),
    "table/far.xlsx": (far_cell, "stray cell"),
    "study/large.yaml": (sparse(10**6 + 1), "1,000,000 bytes"),
    "study/deep.yaml": (text(lambda: "cohorts: " + "[" * 100_000), "nested over 32"),
    "study/aliases.yaml": (text(aliases), "1,000,000 values"),
    "study/circular.yaml": (text(lambda: "cohorts: &a {c: *a}"), "1,000,000 values"),
    "outline/large.json": (sparse(500 * 10**6 + 1), "500 MB"),
    "outline/vertices.json": (text(lambda: "[" + "[1,2]," * 10**7), "10,000,000 vertices"),
    "outline/vertices.xml": (text(lambda: "<V/>" * (10**7 + 1)), "10,000,000 vertices"),
    "outline/vertices.csv": (text(lambda: "a,1,2\n" * (10**7 + 1)), "10,000,000 vertices"),
    "outline/deep.json": (text(lambda: "[" * 33 + "]" * 33), "nested over 32"),
    "outline/deeper.json": (text(lambda: "[" * 10**6), "nested over 32"),
    "outline/deep.xml": (text(lambda: "<Annotations>" * 10**6), "nested over 32"),
    "outline/shuffled.json": (text(shuffled), "crosses itself over"),
    "outline/hole.json": (text(lambda: shuffled([[0, 0], [1e5, 0], [0, 1e5]])), "crosses itself over"),
    "slide/large.png": (huge_png, "too large to read whole"),
    "slide/one-strip.tiff": (huge_tiff(14_000, rowsperstrip=14_000), "one piece too large"),
    "slide/wide.tiff": (huge_tiff(409_600, tile=(4096, 4096)), "larger than any slide"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (write, _) in CASES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write(folder / name)
    line = [sys.executable, "-c", CHILD, *(folder / name for name in CASES)]
    result = subprocess.run(line, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr[-2000:]
    return dict(zip(CASES, result.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused(answers, name):
    assert CASES[name][1] in answers[name]
