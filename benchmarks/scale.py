"""A generated study of the shape of Howard et al.'s, with small slides: its time, memory and size."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd
import yaml

from benchmarks.environments import WORK
from sitesig.study.file import load_study
from sitesig.synthetic.demo import PLANTED_VERDICTS, write_demo
from sitesig_dagster.instance import dagster_home

_SITES_AND_OUTCOMES = ((14, 13), (14, 11), (13, 10), (13, 7), (13, 9), (13, 8))
_FLIPPED = 0.15


def write_study(folder: Path, slides: int) -> Path:
    """Each outcome is one of the demo's, with some labels flipped."""
    cohorts, site_size = {}, round(slides / sum(sites for sites, _ in _SITES_AND_OUTCOMES))
    for seed, (sites, outcomes) in enumerate(_SITES_AND_OUTCOMES):
        name, rng = f"cohort_{seed + 1}", np.random.default_rng(seed)
        planted = {f"outcome_{number + 1}": list(PLANTED_VERDICTS)[number % 4] for number in range(outcomes)}
        if not (table := folder / name / "outcomes.csv").exists():
            write_demo(folder / name, seed=seed, sites=sites, site_size=site_size)
            rows = pd.read_csv(folder / name / "clinical.csv")
            flipped = {
                new: (rows[old] == "yes") ^ (rng.random(len(rows)) < _FLIPPED) for new, old in planted.items()
            }
            rows.assign(**flipped).to_csv(table, index=False)
        cohorts[name] = {
            "tables": f"{name}/outcomes.csv",
            "slides": f"{name}/slides",
            "outcomes": list(planted),
        }
    tiles = {"px": 112, "um": 128, "max_per_slide": 4}
    settings = {"generated": True, "cohorts": cohorts, "tiles": tiles, "min_site_size": min(site_size, 20)}
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return folder / "study.yaml"


def _measure(what: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "sitesig_dagster", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"sitesig {arguments[0]} failed.")
    print(f"| {what} | {time.perf_counter() - start:.1f} | {usage.ru_maxrss / 2**20:.2f} |", flush=True)


def _seconds_by_step(study: Path) -> Counter[str]:
    seconds = Counter[str]()
    with dg.DagsterInstance.from_config(str(dagster_home(load_study(study)))) as instance:
        for step in (one for run in instance.get_runs() for one in instance.get_run_step_stats(run.run_id)):
            seconds[step.step_key.rpartition(".")[2].partition("[")[0]] += (step.end_time or 0) - (
                step.start_time or 0
            )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--slides", type=int, default=3500)
    folder = WORK / f"scale-{(slides := parser.parse_args().slides)}"
    study = write_study(folder, slides)
    for made in ("data_lake", ".sitesig"):
        shutil.rmtree(folder / made, ignore_errors=True)
    print(f"| About {slides:,} slides | Seconds | Peak GB |\n|---|--:|--:|")
    _measure("First run", "run", study)
    seconds = _seconds_by_step(study)
    _measure("A run with nothing to do", "run", study)
    _measure("Export", "export", study, folder / "bundle.zip")
    sizes = [path.stat().st_size / 1e6 for path in (folder / "data_lake/report.html", folder / "bundle.zip")]
    print(f"\nReport: {sizes[0]:.1f} MB, in {seconds['bias_report']:.1f} s. Bundle: {sizes[1]:.0f} MB.")
    print(
        f"Batches of work took {sum(time for step, time in seconds.items() if step.endswith('_map')):.0f} s."
    )
    print(", ".join(f"{step} {time:.0f}" for step, time in seconds.most_common(20)))


if __name__ == "__main__":
    main()
