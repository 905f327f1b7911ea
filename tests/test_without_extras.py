"""What `pip install sitesig` alone can do, and how it names what it lacks. The extras' modules are hidden."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.studies import write_onnx_encoder

HIDDEN = """tensorflow keras keras_hub jax cv2 openslide openvino tifffile imagecodecs simplejpeg shapely umap
huggingface_hub safetensors skimage spams staintools cvxpy celery dagster_celery dagster_postgres redis"""
IMAGE = "numpy.random.default_rng(0).integers(50, 200, (64, 64, 3), 'uint8')"
COMMAND = "from sitesig_dagster.cli.main import main; main()"


def without_extras(folder, code, *arguments):
    hide = f"import sys; sys.modules.update(dict.fromkeys({HIDDEN.split()})); import numpy, sitesig; "
    line = [sys.executable, "-c", hide + code, *arguments]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)


def test_folds_and_audits_need_no_extra(tmp_path):
    rng, number = np.random.default_rng(0), np.arange(60)
    table = pd.DataFrame({"patient": number, "site": number // 10, "er": number % 2, "p": rng.random(60)})
    table.to_csv(tmp_path / "t.csv", index=False)
    np.save(tmp_path / "f.npy", rng.normal(size=(60, 8)))
    for line in ("folds t.csv --outcome er", "audit t.csv --outcome er --features f.npy"):
        result = without_extras(tmp_path, COMMAND, *line.split())
        assert result.returncode == 0, result.stderr


def test_a_command_names_its_extra(tmp_path):
    said = without_extras(tmp_path, COMMAND, "demo").stderr
    assert "pip install 'sitesig[slides]'" in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("code", "extra"),
    [
        ("sitesig.extract_tiles", "slides"),
        ("sitesig.stain.WSICS", "slides"),
        ("sitesig.load_encoder('e.onnx')", "slides"),
        (f"sitesig.stain.Vahadane().fit({IMAGE})", "vahadane"),
        ("sitesig.preserved_site_folds([[1, 2]] * 4, solver='cvxpy')", "cvxpy"),
    ],
)
def test_a_call_names_its_extra(tmp_path, code, extra):
    write_onnx_encoder(tmp_path / "e.onnx")
    assert f"pip install 'sitesig[{extra}]'" in without_extras(tmp_path, code).stderr.splitlines()[-1]
