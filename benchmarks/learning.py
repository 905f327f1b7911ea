"""sitesig against Slideflow from slides to site AUROC, and in feeding a fine-tune, as Markdown.

Run it on an idle Linux machine, with SITESIG_TEST_DATA set.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.environments import WORK, python_of
from benchmarks.image_inputs import Pyramid
from benchmarks.race import Case, Contender, run
from sitesig.errors import RunError
from sitesig.lake.query import query_catalog
from sitesig.models.settings import EncoderSettings
from sitesig.study.file import load_study

_SLIDES, _SITES, _SIDE = 12, 3, 7200
_STUDY = """cohorts: {bench: {tables: clinical.csv, slides: slides}}
conditions: [none, macenko, reinhard]
min_site_size: 1
"""


def _write_study(folder: Path, slides: int, side: int) -> None:
    (folder / "slides").mkdir(parents=True)
    for number in range(slides):
        (folder / f"slides/P{number}.svs").symlink_to(
            Pyramid(20, "JPEG", side, side, seed=number).path().resolve()
        )
    rows = "".join(f"P{number},S{number % _SITES}\n" for number in range(slides))
    (folder / "clinical.csv").write_text(f"patient,site\n{rows}")
    (folder / "study.yaml").write_text(_STUDY)


def _exported_network() -> Path:
    """The default encoder as a TensorFlow graph. Neither side is timed while it converts the network."""
    folder = WORK / "inputs/resnet18"
    if not folder.exists():
        import tensorflow as tf

        from sitesig.models.networks import keras_network
        from sitesig.models.sources import fetch

        module, network = tf.Module(), keras_network(fetch(EncoderSettings().encoder), None)
        module.weights = [variable.value for variable in network.variables]
        signature = [tf.TensorSpec((None, 299, 299, 3), "uint8")]
        module.embed = tf.function(lambda tiles: network(tiles, training=False), input_signature=signature)
        tf.saved_model.save(module, str(folder))
    return folder.resolve()


def _timed(line: list[Any], folder: Path) -> tuple[float, str]:
    start, variables = time.perf_counter(), os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(line, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    if result.returncode:
        raise RunError(f"{line} failed:\n{result.stderr[-2000:]}")
    return time.perf_counter() - start, result.stdout


def main() -> None:
    quick, network = "--quick" in sys.argv, _exported_network()
    ours = [sys.executable, "-m", "sitesig_dagster", "run", ".", "--select", "site_prediction"]
    script = Path(__file__).resolve().with_name("contenders") / "slideflow_site_auroc.py"
    theirs = [python_of("slideflow").absolute(), "-P", script, network]
    print("| Job | sitesig | Slideflow | Ratio |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        small, folder = Path(scratch, "small"), Path(scratch, "timed")
        _write_study(small, 3 * _SITES, 1200)
        _timed(ours, small)  # compiles the kernels
        _write_study(folder, *((3 * _SITES, 1200) if quick else (_SLIDES, _SIDE)))
        (our_seconds, _), (their_seconds, answer) = _timed(ours, folder), _timed(theirs, folder)
        distinct = "SELECT sum(tiles) FROM (SELECT DISTINCT file, tiles FROM embedding_files)"
        [(embedded,)] = query_catalog(load_study(folder).open_lake(), distinct)[1]
        if embedded < (their_count := json.loads(answer.splitlines()[-1])["embedded"]):
            raise RunError(f"sitesig embedded {embedded} tiles, and Slideflow {their_count}.")
        job = f"Slides to site AUROC, {embedded:,} embeddings (Slideflow {their_count:,}), seconds"
        print(
            f"| {job} | {our_seconds:.1f} | {their_seconds:.1f} | {their_seconds / our_seconds:.1f}× |",
            flush=True,
        )

        case = Case("input", {"folder": folder})
        contenders = [
            Contender("sitesig", "training_input.sitesig", "product", per_core=False),
            *(
                Contender("Slideflow", "training_input.slideflow", "slideflow", per_core=each)
                for each in (False, True)
            ),
        ]
        rate, *peers = (
            run(contender, [case], seconds=0 if quick else 8)[case.name].rate for contender in contenders
        )
        print(f"| Training input, tiles/s | {rate:,.0f} | {max(peers):,.0f} | {rate / max(peers):.1f}× |")


if __name__ == "__main__":
    main()
