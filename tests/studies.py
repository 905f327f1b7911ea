"""Small studies for end-to-end tests, and ways to run and query them."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import yaml
from onnx import TensorProto, helper, numpy_helper

import sitesig
from sitesig.lake.query import query_catalog
from sitesig.models.runtime import import_keras
from sitesig.study.file import load_study
from sitesig.synthetic.demo import write_demo
from sitesig_dagster.runner import run_study


def write_onnx_encoder(path, *, side="side", seed=0):
    """One strided convolution and a ReLU, channels first; returns the kernel."""
    kernel = np.random.default_rng(seed).standard_normal((16, 3, 4, 4)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["images", "kernel"], ["filtered"], strides=[4, 4]),
            helper.make_node("Relu", ["filtered"], ["features"]),
        ],
        "encoder",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 3, side, side])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", 16, None, None])],
        [numpy_helper.from_array(kernel, "kernel")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return kernel


def write_keras_encoder(path):
    """Two small convolutions that take raw pixels."""
    keras = import_keras()
    keras.utils.set_random_seed(0)
    layers = keras.layers
    steps = [layers.Rescaling(1 / 64, -2), layers.Conv2D(8, 5, 2), layers.BatchNormalization(momentum=0.5)]
    steps += [layers.ReLU(), layers.Conv2D(16, 3, 2, activation="relu")]
    keras.Sequential([keras.Input((None, None, 3)), *steps]).save(path)


def write_small_study(folder):
    """36 generated slides from 6 sites, with an encoder that loads in an instant."""
    path = write_demo(folder, seed=0, sites=6, site_size=6)
    write_onnx_encoder(folder / "encoder.onnx")
    edit_study(
        path, model={"encoder": "encoder.onnx"}, conditions=["none", "hsv_light"], corrections=[], mosaics=[]
    )
    return path


def write_fine_tuned_study(folder):
    """The same slides with one outcome, which makes nine fine-tunes of a small network."""
    path = write_small_study(folder)
    write_keras_encoder(folder / "encoder.keras")
    recipe = {"epochs": 3, "batch_size": 8, "learning_rate": 0.003, "hidden": 32}
    model = {"encoder": "encoder.keras", "precision": "float32", "training": "finetune", "finetune": recipe}
    edit_study(path, {"outcomes": ["biology_only"]}, model=model, conditions=["hsv_light"])
    return path


def write_tcga_study(folder, mock, **cohort):
    """A `gdc:` study whose every service is the mock."""
    folder.mkdir()
    write_onnx_encoder(folder / "encoder.onnx")
    settings = {
        "cohorts": {"brca": {"gdc": ["TCGA-BRCA"], **cohort}},
        "services": mock.settings,
        "model": {"encoder": "encoder.onnx"},
        "tiles": {"px": 112, "um": 128, "max_per_slide": 2},
        "conditions": ["none"],
        "min_site_size": 5,
        "corrections": [],
        "mosaics": [],
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return folder / "study.yaml"


def edit_study(path, cohort=None, **settings):
    study = yaml.safe_load(path.read_text()) | settings
    next(iter(study["cohorts"].values())).update(cohort or {})
    path.write_text(yaml.safe_dump(study, sort_keys=False))


def edit_table(path, change):
    table = path.parent / "clinical.csv"
    change(pd.read_csv(table, dtype=str)).to_csv(table, index=False)


def run(path, **selection):
    outcome = run_study(load_study(path), **selection)
    assert not outcome.failures
    return outcome


def sql(path, query):
    columns, rows = query_catalog(load_study(path).open_lake(), query)
    return pd.DataFrame(rows, columns=columns)


def work_done(path, operation):
    """Each stored piece of this operation, with the run that computed it."""
    records = (load_study(path).lake_root / "files" / operation).glob("*.json")
    return {(record.name, json.loads(record.read_text())["run"]) for record in records}


def command_line(*arguments):
    return [sys.executable, "-m", "sitesig_dagster", *map(str, arguments)]


def command(*arguments, **options):
    return subprocess.run(command_line(*arguments), capture_output=True, text=True, check=False, **options)


def assert_undisturbed(study, finished_study):
    for table in sql(finished_study, "SHOW TABLES").name:
        ours, theirs = (sql(one, f"FROM {table}") for one in (study, finished_study))
        pd.testing.assert_frame_equal(ours, theirs, obj=table)
    verification = sitesig.verify(study)
    assert verification.passed, verification
