import pandas as pd
import pytest

from sitesig.errors import InputError
from sitesig.pipeline.slide_matching import NO_FILE, NOT_IN_TABLE, match_slides

TCGA = "TCGA-A1-A0SP-01Z-00-DX1.20D689C6-EFA5-4694-BE76-24475A89ACC0.svs"


def match(files, *written, patients=()):
    listed = pd.DataFrame({"slide": written, "patient": [f"p{i}" for i in range(len(written))], "mpp": None})
    return match_slides(files, listed, patients)


@pytest.mark.parametrize(
    ("file", "written"),
    [
        ("a.b c.svs", "a.b c"),
        ("a.svs", "A.SVS"),
        ("batch/a.svs", "a"),
        ("batch/a.svs", "D:\\scans\\batch\\a.svs"),
        ("e\u0301.svs", "\u00e9"),
        (TCGA, "TCGA-A1-A0SP-01Z-00-DX1"),
    ],
)
def test_a_table_may_name_a_file_in_any_usual_way(file, written):
    rows = match([file, "other.svs"], written).set_index("file")
    assert rows.loc[file, "patient"] == "p0"
    assert rows.loc["other.svs", "excluded_reason"] == NOT_IN_TABLE


def test_one_name_in_two_folders_is_two_slides_or_an_error_that_names_both():
    files = ["x/a.svs", "y/a.svs"]
    assert match(files, "y/a", "x/a.svs").set_index("slide")["patient"].to_dict() == {
        "x/a": "p1",
        "y/a": "p0",
    }
    with pytest.raises(InputError, match=r"x/a\.svs or y/a\.svs"):
        match(files, "a")


def test_a_missing_file_is_not_replaced_by_its_namesake_in_another_folder():
    rows = match(["x/a.svs"], "x/a.svs", "y/a.svs").set_index("patient")
    assert rows.loc["p0", "file"] == "x/a.svs"
    assert rows.loc["p1", "excluded_reason"] == NO_FILE


def test_a_file_claimed_twice_is_refused():
    with pytest.raises(InputError, match="twice"):
        match(["a.svs"], "a", "a.svs")


def test_without_a_slide_column_files_find_their_patient_by_name_folder_or_barcode():
    rows = match(["007.svs", "7/he.svs", TCGA, "stray.svs"], patients=["007", "7", "TCGA-A1-A0SP"])
    owners = rows.dropna(subset="patient").set_index("file")["patient"].to_dict()
    assert owners == {"007.svs": "007", TCGA: "TCGA-A1-A0SP"}
    assert match(["007/he.svs", "7/he.svs"], patients=["007", "7"]).patient.tolist() == ["007", "7"]
