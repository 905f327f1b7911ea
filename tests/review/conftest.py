import shutil

import pytest

import sitesig
from tests.studies import edit_study, edit_table, run

HOSTILE = {
    "P001": "<script>alert(1)</script>",
    "P002": "=1+1",
    "P003": "../x",
    "P004": "a'b",
    "P005": "TCGA-A1-A0SB",
}


@pytest.fixture(scope="package")
def reviewed(finished_study, tmp_path_factory):
    """A study with awkward names and absolute paths, an earlier report, and a slide that is left out."""
    folder = shutil.copytree(finished_study.parent, tmp_path_factory.mktemp("reviewed") / "private folder")
    path = folder / finished_study.name
    (folder / "slides/Jane Roe.svs").write_text("junk")
    edit_table(path, lambda table: table[:-1].replace({"patient": HOSTILE, "site": {"Site A": "=2+2"}}))
    cohort = {
        "tables": str(folder / "clinical.csv"),
        "slides": str(folder / "slides"),
        "outcomes": ["biology_only", "noise"],
    }
    edit_study(
        path,
        cohort,
        conditions=["none"],
        corrections=["none"],
        model={"encoder": str(folder / "encoder.onnx")},
    )
    run(path)
    return path


@pytest.fixture(scope="package")
def bundle(reviewed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    return sitesig.export(reviewed, folder / "bundle.zip", key=folder / "key.csv")


@pytest.fixture
def lake(reviewed, tmp_path):
    """The lake alone, moved away from its study and slides."""
    return shutil.copytree(reviewed.parent / "data_lake", tmp_path / "moved [1]")
