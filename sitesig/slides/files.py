"""Which files are slides and outlines, and what each is called. Standard library only."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from sitesig.errors import InputError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".jp2")
_TIFF_SUFFIXES = (".ome.tiff", ".ome.tif", ".ome.btf", ".tiff", ".tif", ".btf", ".qptiff")
_SCANNER_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".dcm", ".scn", ".bif", ".czi", ".vms", ".vmu", ".svslide")
SLIDE_SUFFIXES = (*_SCANNER_SUFFIXES, *_TIFF_SUFFIXES, *PICTURE_SUFFIXES)
REGION_SUFFIXES = (".geojson", ".json", ".xml", ".csv")

_DICOM_HEADER_BYTES = 1 << 17
_DICOM_SERIES_TAG = re.compile(rb"\x20\x00\x0e\x00UI.\x00([0-9.]+)", re.DOTALL)
_DICOM_ROWS_TAG = b"\x28\x00\x10\x00US"


def find_slides(folder: Path) -> list[Path]:
    """One path for each slide under `folder`, sorted. Of a DICOM series, that is its first file."""
    found = sorted(_visible_files(folder, SLIDE_SUFFIXES))
    slides: list[Path] = []
    companions: set[Path] = set()
    for path in found:
        if path not in companions:
            slides.append(path)
            companions.update(slide_parts(path)[1:])
    return [path for path in slides if path not in companions]


def slide_parts(path: Path) -> list[Path]:
    """Every file whose bytes make up the slide, `path` first."""
    match path.suffix.lower():
        case ".mrxs" if path.with_suffix("").is_dir():
            others = list(_visible_files(path.with_suffix(""), (".dat", ".ini")))
        case ".vms" | ".vmu":
            named = {os.fsdecode(line.partition(b"=")[2].strip()) for line in path.read_bytes().splitlines()}
            others = [file for file in path.parent.iterdir() if file.name in named]
        case ".dcm" if series := _dicom_series(path):
            others = [file for file in _dicom_files(path.parent) if _dicom_series(file) == series]
        case _:
            others = []
    return [path, *sorted(set(others) - {path})]


def slide_name(path: Path | str) -> str:
    """The file's name without its slide extension.

    A DICOM series of several files that has a folder to itself takes the folder's name.
    """
    path = Path(path)
    name = path.name
    suffix = next((suffix for suffix in SLIDE_SUFFIXES if name.lower().endswith(suffix)), "")
    name = name[: len(name) - len(suffix)]
    if suffix == ".dcm" and path.is_file() and 1 < len(slide_parts(path)) == len(_dicom_files(path.parent)):
        name = path.absolute().parent.name
    return unicodedata.normalize("NFC", name)


def find_regions(folder: Path) -> dict[str, Path]:
    """Outline files by slide name: both `A.geojson` and `A.svs.geojson` outline the slide `A`."""
    found: dict[str, Path] = {}
    for path in sorted(_visible_files(folder, REGION_SUFFIXES)):
        name = slide_name(path.stem)
        if name in found:
            raise InputError(f"{found[name]} and {path} both outline the slide '{name}'. Keep one of them.")
        found[name] = path
    return found


def _visible_files(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_refuse_unlisted):
        real = Path(parent).resolve()
        if real in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if _is_visible(name))
        yield from (Path(parent, n) for n in names if _is_visible(n) and n.lower().endswith(suffixes))


def _refuse_unlisted(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed ({error.strerror}). Check its permissions.")


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _dicom_files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if _is_visible(file.name) and file.suffix.lower() == ".dcm"]


def _dicom_series(path: Path) -> bytes | None:
    try:
        status = path.stat()
        return _read_dicom_series(path, status.st_size, status.st_mtime_ns)
    except OSError:  # it then stands as a slide of its own, whose visit reports the fault
        return None


@lru_cache(maxsize=1 << 16)
def _read_dicom_series(path: Path, _size: int, _modified: int) -> bytes | None:
    with path.open("rb") as file:
        header = file.read(_DICOM_HEADER_BYTES).partition(_DICOM_ROWS_TAG)[0]
    # References to other series come earlier in the header than the file's own.
    series = _DICOM_SERIES_TAG.findall(header)
    return series[-1] if series else None
