import gzip

import openpyxl
import pytest

from sitesig.clinical import grids
from sitesig.clinical.barcodes import patient_of, site_code_of
from sitesig.clinical.tables import read_table
from sitesig.errors import InputError
from tests.clinical.records import workbook

ROWS = [
    ["patient", "site", "grade", "note"],
    ["007", "01", "I/II", "Zürich"],
    ["7", "NA", "-1", "<b>"],
    ["8", "1E2", "None", "é"],
]


def text(separator=",", end="\n", rows=ROWS):
    return "".join(separator.join(row) + end for row in rows)


SAVED = {
    "plain": text().encode(),
    "excel utf-8": text(end="\r\n").encode("utf-8-sig"),
    "windows": text(";", "\r\n").encode("cp1252"),
    "unicode text": text("\t").encode("utf-16"),
    "old mac": text(end="\r").encode(),
    "decomposed": text().replace("ü", "u\u0308").encode(),
    "spaces": text(" , ").encode(),
    "quoted": text(rows=[[f'"{cell}"' for cell in row] for row in ROWS]).encode(),
    "sep line": ("sep=;\n" + text(";")).encode(),
    "title": ("My cohort, final,,\nExported,today\n\n" + text()).encode(),
    "group row": ("Who,,What,\n" + text()).encode(),
    "padding": (text(end=",,\n") + ",,,,,\n \n").encode(),
    "totals": (text() + "Total,3,,\n\n").encode(),
    "code fence": f"```csv\n{text()}```\n".encode(),
    "joined files": (text(rows=ROWS[:2]) + text(rows=[ROWS[0], *ROWS[2:]])).encode(),
    "cbioportal": ("#a\tb\tc\td\n" * 4 + text("\t")).encode(),
    "biotab": text("\t", rows=[ROWS[0], list("abcd"), ["CDE_ID:"] * 4, *ROWS[1:]]).encode(),
    "gzip": gzip.compress(text().encode(), mtime=0),
    "workbook": workbook([["Read me", "first"], ["a", "b"]], [["Title"], [], *ROWS]),
    "filtered copy": workbook(ROWS, ROWS[:2], [["patient", "note"], ["someone else", "x"]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(tmp_path, way):
    (tmp_path / "t").write_bytes(SAVED[way])
    table = read_table(tmp_path / "t")
    assert [list(table.columns), *table.to_numpy().tolist()] == ROWS


def test_markers_are_missing(tmp_path):
    markers = ["[Not Available]", "[Not Evaluated]", "'--", "--", "", "#N/A", "Not Reported"]
    (tmp_path / "t").write_text("patient,er\n" + "".join(f"p,{marker}\n" for marker in markers))
    assert read_table(tmp_path / "t")["er"].isna().tolist() == [True] * len(markers)


def test_a_workbooks_numbers_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in (["patient", "site", "mpp"], [1, "A", 0.25], [2.0, None, True]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_numpy().tolist() == [["1", "A", "0.25"], ["2", "A", "TRUE"]]


def test_columns_of_one_name_are_told_apart_unless_equal(tmp_path):
    (tmp_path / "t").write_text("patient,grade,grade,patient\np,1,2,p\n")
    assert list(read_table(tmp_path / "t")) == ["patient", "grade (1)", "grade (2)"]


def test_a_gdc_export_gives_the_primary_diagnosis(tmp_path):
    (tmp_path / "t").write_text(
        "cases.submitter_id,diagnoses.diagnosis_is_primary_disease,diagnoses.classification_of_tumor,stage\n"
        "a,false,metastasis,IV\na,true,primary,II\nb,'--,Prior primary,I\nb,'--,primary,III\nc,'--,'--,I\n"
    )
    assert list(read_table(tmp_path / "t")["stage"]) == ["II", "III", "I"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"patient,site\n", "no rows"),
        (b"patient,site\na,X\nb,Mayo, Rochester\nc,X\nd,X\n", "row 3 has 3 cells"),
        (b"patient,site,mpp\na,X,0,25\nb,Y,0,5\n", "row 2 has 4 cells"),
        (b'patient,site\na,"X\nb,Y\n', "quotation mark"),
        (b"<!DOCTYPE html>", "web page"),
        (b'[\n {"patient": "a"}]', "JSON"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (SAVED["workbook"][:500], "workbook"),
        pytest.param(workbook(ROWS[:2], [["Batch 2"], ROWS[0], *ROWS[2:]]), "several sheets", id="batches"),
        (SAVED["gzip"][:30], "cannot be read"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        read_table(tmp_path / "t.csv")


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "LARGEST_TABLE_BYTES", 1000)
    (tmp_path / "t").write_bytes(gzip.compress(b"a,b\n" * 1000))
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "t")


@pytest.mark.parametrize(
    ("name", "patient", "code"),
    [
        ("TCGA-DM-A28K-01Z-00-DX1.766edac4.svs", "TCGA-DM-A28K", "DM"),
        ("tcga.na.a4qv", "TCGA-NA-A4QV", "NA"),
        ("slides/TCGA-05-4244_1.png", "TCGA-05-4244", "05"),
        ("TCGA-BRCA", None, None),
        ("TCGA-05-42445", None, None),
    ],
)
def test_barcodes(name, patient, code):
    assert (patient_of(name), site_code_of(name)) == (patient, code)


def test_short_utf8_is_never_taken_for_another_encoding(tmp_path):
    (tmp_path / "t.csv").write_text("patient,age,er\np1,≥65,ER−\n", encoding="utf-8")
    assert read_table(tmp_path / "t.csv").iloc[0].tolist() == ["p1", "≥65", "ER−"]
