import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.studies import command, edit_study


def test_run_prints_json_alone_on_standard_output(study):
    result = json.loads(command("run", study, "--json").stdout)
    assert result["computed"] == 0 < result["reused"]
    assert Path(result["report"]).is_file()


def test_sql_gives_rows_and_can_change_nothing(finished_study, tmp_path):
    rows = command("sql", finished_study, "SELECT count(*) AS n, 'nan'::DOUBLE AS x FROM patients", "--json")
    assert json.loads(rows.stdout) == [{"n": 36, "x": None}]
    for query in ("DROP TABLE patients", f"COPY patients TO '{tmp_path}/out.csv'", "SELEC"):
        assert command("sql", finished_study, query).returncode == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("cohort", "words"),
    [
        ({"tables": ["absent.csv"]}, ["absent.csv", "no such file"]),
        ({"slide": "slides"}, ["Did you mean 'slides'"]),
        ({"outcomes": ["noize"]}, ["clinical.csv", "Did you mean 'noise'"]),
    ],
)
def test_bad_input_gives_one_message_and_exits_with_2(study, cohort, words):
    edit_study(study, cohort=cohort)
    result = command("run", study)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert all(word in line for word in words)


@pytest.mark.parametrize(
    ("file", "line", "remedy"),
    [
        (".sitesig/study/history/runs.db", ["run"], "Delete .sitesig"),
        ("data_lake/catalog.duckdb", ["sql", "FROM patients"], "`sitesig run` makes it again"),
    ],
)
def test_a_damaged_database_is_named_with_its_remedy(finished_study, tmp_path, file, line, remedy):
    folder = shutil.copytree(finished_study.parent, tmp_path / "study")
    (folder / file).write_text("junk" * 2000)
    result = command(line[0], folder, *line[1:])
    assert (result.returncode, remedy in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_an_unreachable_hub_gives_one_message(study, tmp_path):
    edit_study(study, model={"encoder": "hf://timm/resnet18.a1_in1k"})
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}",
            "HF_HOME": str(tmp_path / "hub"),
        }
        result = command("run", study, env=os.environ | hub)
    assert result.returncode == 1
    assert result.stderr.count("Error") == result.stderr.count("Error: demo: Could not reach") == 1
    assert "Traceback" not in result.stderr


def test_the_demo_leaves_a_folder_of_the_users_alone(tmp_path):
    (tmp_path / "clinical.csv").write_text("mine")
    assert command("demo", tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_help_imports_nothing_slow():
    code = "import sys, sitesig_dagster.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in loaded
    assert not {"numpy", "pandas", "dagster", "pydantic"} & set(loaded)
