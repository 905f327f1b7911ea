"""The demo, and then the manual's commands, Python and study files, as they are typed there."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression

import sitesig
from sitesig.slides.tile_file import read_tiles
from sitesig.study.settings import StudySettings
from tests.manual import ROOT, blocks, commands, typed
from tests.slides.scenes import tissue, write_svs
from tests.studies import command, edit_study

# These need a browser, a broker or a smaller study, so each is run where its tests have that.
RUN_ELSEWHERE = ("sitesig ui", "worker --queue cpu", "worker --queue gpu", "--kind detection")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout") / "demo"
    return folder, json.loads(command("demo", folder, "--json").stdout)


@pytest.fixture(scope="module")
def desk(demo, real_data):
    """The demo's parent folder, with the files that the manual supposes its reader to have."""
    folder, slides, rng = demo[0].parent, demo[0] / "slides", np.random.default_rng(0)
    table = pd.read_csv(demo[0] / "clinical.csv")[::4]
    table = table.assign(er=table.biology_only, ancestry=rng.choice(["afr", "eur"], len(table)))
    table.to_csv(folder / "clinical.csv", index=False)
    scores = {name: rng.random(len(table)) for name in ("p", "p_standard", "p_preserved")}
    table.assign(**scores).to_csv(folder / "predictions.csv", index=False)
    for made in ("features", "new_slides", "mine/slides"):
        (folder / made).mkdir(parents=True)
    for name in table.slide:
        np.save(folder / f"features/{Path(name).stem}.npy", rng.normal(size=(3, 8)))
    shutil.copy(slides / "P002.svs", folder / "new_slides/new.svs")
    table[:9].assign(er_status=table.er).to_csv(folder / "mine/clinical.csv", index=False)
    for name in table.slide[:9]:
        shutil.copy(slides / name, folder / "mine/slides")
    for real in ("tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx", "features/luad.hifs.csv"):
        (folder / Path(real).name).symlink_to(real_data / "clinical" / real)
    write_svs(folder / "a.svs", tissue(1300, 1300, 0.5), 0.5)
    (folder / "a.geojson").write_text(
        '{"type": "Polygon", "coordinates": [[[0, 0], [1300, 0], [1300, 700], [0, 700]]]}'
    )
    return folder


def test_the_demo_finds_the_planted_verdicts(demo):
    folder, result = demo
    verdicts = {row["outcome"]: row["verdict"] for row in result["verdicts"]}
    assert verdicts == json.loads((folder / "truth.json").read_text())


def test_the_commands_work(desk):
    assert len(commands()) >= 20
    elsewhere = list(map(typed, RUN_ELSEWHERE))
    for line in commands():
        if (arguments := shlex.split(line)[1:]) in elsewhere:
            continue
        result = command(*arguments, cwd=desk)
        assert result.returncode == 0, (line, result.stdout, result.stderr)
        if line == "sitesig init mine":
            edit_study(
                desk / "mine/study.yaml", tiles={"px": 112, "um": 128}, conditions=["none"], mosaics=[]
            )


def test_the_python_works(desk, monkeypatch):
    monkeypatch.chdir(desk)
    table = pd.read_csv("clinical.csv")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), 8))).add_prefix("f")
    tiles = next(read_tiles(sitesig.extract_tiles("a.svs", "given").path))
    given = {"sitesig": sitesig, "table": table, "frame": frame.assign(patient=table.patient)}
    given |= {"tiles": tiles, "target": tiles[0], "model": LogisticRegression()}
    given |= {"X": frame, "y": table.er, "sites": table.site}
    assert len(blocks("python")) >= 6
    for block in blocks("python"):
        exec(block, dict(given))


@pytest.mark.parametrize("block", blocks("yaml"), ids=lambda block: block.split(":")[0])
def test_the_study_files_are_valid(block):
    given = {"cohorts": {"mine": {"tables": ["clinical.csv"]}}} | yaml.safe_load(block)
    assert set(StudySettings.model_validate(given).cohorts) == set(given["cohorts"])


def test_the_python_reference_names_all_that_is_public():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in (*sitesig.__all__, *sitesig.stain.__all__) if f"`{name}" not in page] == []
