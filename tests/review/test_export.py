import io
import re
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sitesig
from sitesig.errors import InputError, RunError
from sitesig.lake.schema import TEXT
from sitesig.lake.tables import TABLES
from sitesig.review.pseudonyms import Scrubber, assign
from tests.review.conftest import HOSTILE


def texts_of(bundle):
    with zipfile.ZipFile(bundle) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            if name.endswith(".parquet"):
                yield (
                    name,
                    pd.read_parquet(io.BytesIO(content)).drop(columns="embedding", errors="ignore").to_csv(),
                )
            elif not name.endswith((".npz", ".jpg")):
                yield name, re.sub(r"base64,[^\"]*", "", content.decode())


def test_no_name_or_path_is_left_anywhere(bundle, reviewed):
    texts = dict(texts_of(bundle))
    private = re.compile(
        rf"\bP0\d\d\b|Jane Roe|alert\(1\)|=1\+1|a'b|private folder|{re.escape(str(reviewed.parents[1]))}"
    )
    assert {name: found[0] for name, text in texts.items() if (found := private.search(text))} == {}
    assert "TCGA-A1-A0SB" in texts["tables/1-demo/fold_assignments.csv"]
    assert "'=2+2" in texts["tables/1-demo/patients.csv"]
    key = pd.read_csv(bundle.with_name("key.csv")).set_index("name").pseudonym
    assert key["Jane Roe"] in texts["report.html"]
    assert key["P036"] in texts["tables/1-demo/cohort_changes.csv"]


def test_it_holds_the_results_and_no_tiles(bundle):
    names = zipfile.ZipFile(bundle).namelist()
    assert {
        "study.yaml",
        "report.html",
        "tables/1-demo/slide_embeddings.parquet",
        "lineage/records.jsonl",
    } < set(names)
    assert sum(name.endswith(".svg") for name in names) >= 8
    assert not [name for name in names if re.search(r"\.\.|^/|tiles\.parquet|\.(svs|tiff|keras)$", name)]


def test_names_can_be_kept_and_then_stay_text(reviewed, tmp_path):
    with pytest.warns(match="key lists nothing"):
        kept = sitesig.export(reviewed, tmp_path / "kept.zip", keep_names=True, key=tmp_path / "key.csv")
    texts = dict(texts_of(kept))
    patients = set(pd.read_csv(io.StringIO(texts["tables/1-demo/patients.csv"])).patient)
    assert {*HOSTILE.values(), "'=1+1"} - patients == {"=1+1"}
    assert "<script>alert" not in texts["report.html"]
    assert sitesig.verify(kept).failures == []


def test_it_overwrites_no_file_of_the_users_and_exports_no_damage(reviewed, lake, tmp_path):
    (tmp_path / "mine.zip").write_text("mine")
    with pytest.raises(InputError, match="not a bundle"):
        sitesig.export(reviewed, tmp_path / "mine.zip")
    with pytest.raises(InputError, match="not a key"):
        sitesig.export(reviewed, tmp_path / "new.zip", key=reviewed.with_name("clinical.csv"))
    (key := tmp_path / "key.csv").write_text("name,pseudonym\nof another bundle,1\n")
    with pytest.raises(InputError, match="not a key"):
        sitesig.export(reviewed, tmp_path / "new.zip", key=key)
    assert "another bundle" in key.read_text()
    for file in lake.glob("files/predictions/*.parquet"):
        file.write_text("junk")
    with pytest.raises(RunError, match="does not match its checksum"):
        sitesig.export(lake, tmp_path / "new.zip")


@settings(max_examples=200, derandomize=True)
@given(
    st.sets(st.text(min_size=1) | st.from_regex(r"TCGA-[AB]{2}-[01]{4}[-_a]?", fullmatch=True), max_size=12)
)
def test_pseudonyms_are_distinct_and_sort_as_the_names_do(names):
    key = assign(names)
    renamed = [key.get(name, name) for name in sorted(names)]
    assert renamed == sorted(set(renamed))


def test_a_numeric_name_is_replaced_where_it_is_a_name_and_not_where_it_is_a_figure():
    scrubber = Scrubber({"3": "A", "25": "B", "1000": "C"})
    assert scrubber.text("only 3 of 1000 tiles at 0.25 µm/px") == "only 3 of 1000 tiles at 0.25 µm/px"
    assert scrubber.text("it is identical to 25, another's") == "it is identical to B, another's"
    assert scrubber.text("failed for 3: 25 (x); 1000. See") == "failed for 3: B (x); C. See"


def test_every_column_of_text_is_either_scrubbed_or_known_to_hold_no_name():
    """A new column must be added to the scrubber, or here."""
    scrubbed = {
        "weights",
        "regions",
        "slide",
        "excluded_reason",
        "warning",
        "name",
        "source",
        "patient",
        "reason",
    }
    nameless = """after baseline_network before change chosen_on class cohort colour_profile compression
    condition confounder correction digest feature fetched file gdc_id grouped_by kind label
    md5 missing_reason mpp_source network outcome parameters point positive_class precision
    record regions_digest release role scanned_in scanner scheme scorer sha256 signal_test
    site statistic subgroup subset target_site thumbnail unscored_classes variable variant
    verdict"""
    columns = {column.name for table in TABLES for column in table.columns if column.type == TEXT}
    assert columns == scrubbed | set(nameless.split())
