import json
import os

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitesig.errors import InputError, RunError
from sitesig.lake.fingerprint import Work, digest_file
from sitesig.lake.schema import read_frame
from sitesig.lake.store import Lake
from sitesig.lake.tables.clinical import PATIENTS
from sitesig.slides.settings import TileSettings

WORK = Work("example", 1, {"slide": "abc"}, {"tiles": TileSettings()})


def store(lake, content=b"result"):
    with lake.writing(WORK) as draft:
        draft.file("out.bin").write_bytes(content)
        draft.facts = {"undefined": float("nan")}
    return lake.find(WORK)


def test_everything_that_decides_a_result_changes_its_fingerprint():
    others = [
        Work("other", 1, WORK.inputs, WORK.settings),
        Work("example", 2, WORK.inputs, WORK.settings),
        Work("example", 1, {"slide": "abd"}, WORK.settings),
        Work("example", 1, WORK.inputs, {"tiles": TileSettings(min_tissue=0.9)}),
    ]
    assert len({work.fingerprint for work in [WORK, *others]}) == 5


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.dictionaries(st.text(), st.integers() | st.text()))
def test_the_order_of_settings_does_not_matter(values):
    reordered = dict(reversed(values.items()))
    assert Work("a", 1, {}, values).fingerprint == Work("a", 1, {}, reordered).fingerprint


def test_a_record_is_strict_json_with_relative_paths(tmp_path):
    record = store(Lake(tmp_path, run="run-1"))
    text = (tmp_path / f"files/{WORK.name}.json").read_text()
    assert json.loads(text, parse_constant=pytest.fail)["run"] == "run-1"
    assert str(tmp_path) not in text
    assert record.settings["tiles"]["px"] == 299


def test_work_that_two_runs_overlap_on_keeps_the_first_to_finish(tmp_path):
    with Lake(tmp_path, run="slow").writing(WORK) as draft:
        draft.file("out.bin").write_bytes(b"saved later")
        first = store(Lake(tmp_path, run="quick"))
    assert Lake(tmp_path).find(WORK) == first
    assert len(list((tmp_path / "files/example").iterdir())) == 2


def test_of_pieces_written_together_only_the_missing_are_stored(tmp_path):
    lake = Lake(tmp_path)
    works = [Work("example", 2, WORK.inputs), WORK, Work("other", 1, {"slide": "abd"})]
    with lake.writing_all(works) as drafts:
        for number, draft in enumerate(drafts):
            draft.file("out.bin").write_text(str(number))
        store(lake, b"first")
    assert [lake.path(lake.find(work).files["out.bin"].path).read_text() for work in works] == [
        "0",
        "first",
        "2",
    ]
    assert len(list(tmp_path.glob("files/*/*"))) == 6


def test_interrupted_work_leaves_nothing(tmp_path):
    lake = Lake(tmp_path)
    with pytest.raises(KeyboardInterrupt), lake.writing(WORK) as draft:
        draft.file("out.bin").write_bytes(b"half")
        raise KeyboardInterrupt
    assert lake.find(WORK) is None
    assert not list((tmp_path / "files/example").iterdir())


@pytest.mark.parametrize("size", [10, 1_000_000])
def test_damage_that_keeps_size_and_modification_time_is_found(tmp_path, size):
    lake = Lake(tmp_path)
    path = lake.path(store(lake, b"a" * size).files["out.bin"].path)
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"b" * size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lake.find(WORK) is None


def test_a_large_file_is_hashed_once(tmp_path, monkeypatch):
    slide = tmp_path / "slide.svs"
    slide.write_bytes(bytes(1_000_000))
    expected = digest_file(slide)
    assert Lake(tmp_path / "lake").digest(slide) == expected
    monkeypatch.setattr("sitesig.lake.store.digest_file", pytest.fail)
    assert Lake(tmp_path / "lake").digest(slide) == expected


def test_a_newer_format_is_refused_untouched(tmp_path):
    (tmp_path / "format.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade sitesig"):
        Lake(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["format.json"]


@pytest.mark.parametrize("path", ["../x", "/etc/hostname", "files/../../x"])
def test_a_lake_cannot_name_files_outside_itself(tmp_path, path):
    with pytest.raises(RunError, match="outside"):
        Lake(tmp_path).path(path)


def test_identifiers_stay_text_and_equal_rows_give_equal_bytes(tmp_path):
    rows = pd.DataFrame({"patient": ["007", "7"], "site": ["NA", "01"]})
    PATIENTS.write(rows, tmp_path / "a")
    PATIENTS.write(rows.astype(object).set_axis([5, 9]).assign(extra=1), tmp_path / "b")
    assert read_frame(tmp_path / "a").equals(rows)
    assert digest_file(tmp_path / "a") == digest_file(tmp_path / "b")


def test_no_flipped_bit_changes_what_a_record_says(tmp_path):
    lake, path = Lake(tmp_path), tmp_path / f"files/{WORK.name}.json"
    record, content = store(lake), path.read_bytes()
    for at, byte in enumerate(content):
        path.write_bytes(content[:at] + bytes([byte ^ 1]) + content[at + 1 :])
        assert lake.find(WORK) in (None, record)
