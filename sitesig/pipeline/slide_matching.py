"""Deciding which file in the slide folder belongs to which row of the clinical table."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

import pandas as pd

from sitesig.clinical.barcodes import patient_of
from sitesig.errors import InputError
from sitesig.slides.files import slide_name

NOT_IN_TABLE = "no row of the clinical table with a site names this file"
NO_FILE = "the table names it, but the slide folder has no such file"


def _name_with_folder(file: str) -> str:
    return (PurePosixPath(file).parent / slide_name(file)).as_posix()


def _barcode(file: str) -> str:
    """A TCGA slide's name without its UUID, as several published tables give it."""
    name = slide_name(file)
    return name.partition(".")[0] if patient_of(name) else name


def _base(file: str) -> str:
    return PurePosixPath(file).name


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")


# From the most exact way to name a file to the least.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, _name_with_folder, _base, slide_name, _barcode)


def name_slides(files: Sequence[str]) -> dict[str, str]:
    """Each file's slide name: the shortest spelling that no other file shares."""
    names: dict[str, str] = {}
    for spell in (slide_name, _name_with_folder, str):
        uses = Counter(map(spell, files))
        names |= {file: spell(file) for file in files if file not in names and uses[spell(file)] == 1}
    return names


class _Finder:
    def __init__(self, files: Sequence[str]) -> None:
        self._indexes: list[tuple[Callable[[str], str], dict[str, list[str]]]] = []
        for fold_case in (str, str.casefold):
            for spell in _SPELLINGS:
                index = defaultdict(list)
                for file in files:
                    index[fold_case(_normal(spell(file)))].append(file)
                self._indexes.append((fold_case, index))

    def find(self, written: str) -> str | None:
        # A table may give a longer path than the one within the slide folder.
        parts = _normal(written).split("/")
        for start in range(len(parts)):
            for fold_case, index in self._indexes:
                found = index.get(fold_case("/".join(parts[start:])), [])
                # Once folders are dropped from the table's path, the file may have none of its own left over.
                match [file for file in found if not start or file.count("/") < len(parts) - start]:
                    case [file]:
                        return file
                    case [first, second, *_]:
                        raise InputError(
                            f"The table's slide '{written}' could be {first} or {second}. "
                            "Write its path within the slide folder, with its extension."
                        )
        return None


def guess_patients(files: Sequence[str], patients: Sequence[str]) -> dict[str, str]:
    """The patient of each file whose name, TCGA barcode or folder is a patient's identifier."""
    known = set(patients)
    named = {
        file: next((one for one in (slide_name(file), patient_of(slide_name(file))) if one in known), None)
        for file in files
    }
    if any(named.values()):
        return {file: patient for file, patient in named.items() if patient}
    # Folders count only where names say nothing: `1/` may be a batch as well as a patient.
    folders = {file: PurePosixPath(file).parent.name for file in files}
    return {file: folder for file, folder in folders.items() if folder in known}


def match_slides(files: Sequence[str], listed: pd.DataFrame, patients: Sequence[str]) -> pd.DataFrame:
    """A row per file, and per listed slide that has none, with its patient or the reason to leave it out.

    `files` are paths within the slide folder. `listed` has the table's slide, patient and mpp; if it is
    empty, a file belongs to the patient whose identifier is its name, its folder or its TCGA barcode.
    """
    names, rows = name_slides(files), []
    if len(listed):
        finder = _Finder(files)
        for row in listed.to_dict("records"):
            file = finder.find(row["slide"])
            found = {"slide": names[file]} if file else {"excluded_reason": NO_FILE}
            rows.append({**row, "listed_as": row["slide"], "file": file, **found})
    else:
        owners = guess_patients(files, patients)
        rows = [{"slide": names[file], "file": file, "patient": owner} for file, owner in owners.items()]
    claims = Counter(row["file"] for row in rows if row["file"])
    for file, count in claims.items():
        if count > 1:
            spellings = " and ".join(f"'{row['listed_as']}'" for row in rows if row["file"] == file)
            raise InputError(f"The table names the file {file} twice, as {spellings}. Keep one row for it.")
    rows += [
        {"slide": names[file], "file": file, "excluded_reason": NOT_IN_TABLE}
        for file in files
        if file not in claims
    ]
    columns = ["slide", "listed_as", "file", "patient", "mpp", "excluded_reason"]
    kinds = {**dict.fromkeys(columns, "str"), "mpp": "float"}
    return pd.DataFrame(rows, columns=columns).astype(kinds).sort_values("slide", ignore_index=True)
