import re

import pytest

from sitesig.errors import InputError
from sitesig.study.file import load_study
from sitesig.study.presets import PRESETS, write_preset
from sitesig.study.settings import StudySettings

MINIMAL = "cohorts:\n  a:\n    tables: [t.csv]\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
    return load_study(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "condtions: [none]", "Did you mean 'conditions'"),
        (MINIMAL + "    outcome: [er]", "cohorts.a: unknown key 'outcome'. Did you mean 'outcomes'"),
        (MINIMAL + "tiles: {pix: 3}", "Did you mean 'px'"),
        (MINIMAL + "conditions: [greyscale]", "Did you mean 'grayscale'"),
        (MINIMAL + "folds: 3\nfolds: 4", "line 5: 'folds' is given twice"),
        (MINIMAL + "folds: three", "folds: should be a valid integer"),
        (MINIMAL + "    outcomes: [er, er]", "'er' is given twice"),
        (MINIMAL + "seed: !!int one", "line 4"),
        (MINIMAL + "\tseed: 1", "plain spaces"),
        (MINIMAL + "seed: !!python/object/apply:os.getcwd []", "line 4"),
        ("", "has no `cohorts:`"),
        pytest.param("cohorts: " + "[" * 5000, "nested over 32", id="deep"),
    ],
)
def test_a_mistake_gets_one_message_that_names_the_file_and_the_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        load(tmp_path, text)
    assert "study.yaml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_names_that_yaml_would_convert_stay_as_typed(tmp_path):
    study = load(tmp_path, "cohorts:\n  01:\n    tables: t.csv\n    outcomes: [no, 1e2]\nseed: 010")
    assert study.settings.cohorts["01"].outcome_names == ["no", "1e2"]
    assert study.settings.seed == 10


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, MINIMAL.replace("\n", "\r\n"), encoding) == load(tmp_path, MINIMAL)


@pytest.mark.parametrize(("name", "remedy"), [("review.ZIP", "unzip it"), ("report.html", "give the study")])
def test_a_bundle_or_report_is_not_taken_for_a_study(tmp_path, name, remedy):
    (tmp_path / name).write_text(MINIMAL)
    with pytest.raises(InputError, match=f"{name} is not a study.*{remedy}"):
        load_study(tmp_path / name)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_valid_and_never_overwrites(tmp_path, name):
    assert load_study(write_preset(tmp_path, name)).settings.cohorts
    with pytest.raises(InputError, match="already exists"):
        write_preset(tmp_path, name)


def test_the_defaults_shown_in_the_template_are_the_real_ones(tmp_path):
    shown = load(tmp_path, re.sub(r"(?m)^# (\w+: )", r"\1", PRESETS["default"].read_text())).settings
    assert len(shown.model_fields_set) > 5
    assert shown.model_dump() == StudySettings(cohorts=shown.cohorts).model_dump()
