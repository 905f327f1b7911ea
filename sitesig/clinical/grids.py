"""A text file or a workbook as rows of text. Which row is the header is for `tables` to say."""

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, cast

from bs4 import UnicodeDammit
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from sitesig.errors import InputError, blaming_content

Grid = list[list[str]]

LARGEST_TABLE_BYTES = 2**30
_ZIP, _OLD_EXCEL, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_OPEN_DOCUMENT = b"opendocument"
_NOT_TABLES = {
    b"versionhttps://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    b"<!doctype": "a web page; download the table again",
    b"<html": "a web page; download the table again",
    b"<?xml": "XML; save it as CSV or Excel",
    b'{"': "JSON; export it as CSV or TSV",
    b"[{": "JSON; export it as CSV or TSV",
    b"par1": "Parquet; export it as CSV",
    b"%pdf": "a PDF; save the table as CSV or Excel",
}
_SEPARATORS = "\t;,|"
_LINES_SAMPLED = 50


def read_grids(path: Path) -> Iterator[Grid]:
    """One grid for a text file, or one for each visible sheet. The content decides, not the name."""
    content = _content(path)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        yield from _sheets(path, content)
    else:
        yield _delimited(path, content)


def _content(path: Path) -> bytes:
    try:
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
        if content.startswith(_GZIP):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(LARGEST_TABLE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"The table {path} does not exist. Check its path.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The table {path} cannot be read: {error}.") from error
    _check_size(path, len(content))
    return content


def _check_size(path: Path, size: int) -> None:
    if size > LARGEST_TABLE_BYTES:
        raise InputError(f"{path} holds over 1 GiB, the limit for a table. Remove the columns not needed.")


def _sheets(path: Path, content: bytes) -> Iterator[Grid]:
    def refusal(error: Exception) -> InputError:
        remedy = (
            "Delete any stray cell far below or beside the table."
            if "Cell limit" in str(error)
            else "Save it again, without a password."
        )
        return InputError(f"{path} cannot be read as a workbook ({error}). {remedy}")

    with blaming_content(refusal):
        if content.startswith(_ZIP):
            _check_size(path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).filelist))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        has_merges = _OPEN_DOCUMENT not in content[:128]  # calamine reads them from Excel's formats only
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                yield _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=has_merges))


def _cells(sheet: CalamineSheet) -> Grid:
    rows = sheet.to_python(skip_empty_area=False)
    # One stray cell far below a table brings a million empty rows.
    grid = [row if row.count("") == len(row) else list(map(_cell_text, row)) for row in cast(Grid, rows)]
    # A cell merged downwards, such as one site beside its patients, is stored in its first row only.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = grid[top][left]
    return grid


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def _delimited(path: Path, content: bytes) -> Grid:
    start = b"".join(content[:128].split()).lower()
    for signature, what in _NOT_TABLES.items():
        if start.startswith(signature):
            raise InputError(f"{path} is not a table but {what}.")
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if decoded is None:
        raise InputError(f"{path} is neither a workbook nor readable text. Save it as 'CSV UTF-8'.")
    lines = io.StringIO(decoded.replace("\0", ""), newline=None).readlines()
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(lines, candidate))
    grid: Grid = []
    try:
        grid.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"{path}, row {len(grid) + 1}: a quotation mark is out of place ({error}). "
            "Close it, or save the table again from a spreadsheet."
        ) from error
    return grid


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many of the first lines this separator splits at all, and how many into equal numbers."""
    outside_quotes = ("".join(line.split('"')[::2]) for line in islice(lines, _LINES_SAMPLED))
    widths = Counter(line.count(separator) for line in outside_quotes if separator in line)
    return widths.total(), max(widths.values(), default=0)
