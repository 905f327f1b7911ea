"""A generated study of the shape of Howard et al.'s, with small slides: its time, memory and size."""

import argparse
import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd
import yaml

from benchmarks.environments import WORK
from benchmarks.sampled import WORKING
from benchmarks.waiting import HEADER, time_command
from sitesig.study.file import load_study
from sitesig.synthetic.demo import PLANTED_VERDICTS, write_demo
from sitesig_dagster.instance import dagster_home

_SITES_AND_OUTCOMES = ((14, 13), (14, 11), (13, 10), (13, 7), (13, 9), (13, 8))
_FULL_SIZE = 3500
_FLIPPED = 0.15
_SAMPLED = [sys.executable, "-m", "benchmarks.sampled"]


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
    parser.add_argument("--slides", type=int, nargs="+", default=[_FULL_SIZE // 10, _FULL_SIZE])
    first_runs, bars = {}, {}
    for slides in parser.parse_args().slides:
        study = write_study(folder := WORK / f"scale-{slides}", slides)
        for made in ("data_lake", ".sitesig"):
            shutil.rmtree(folder / made, ignore_errors=True)
        print(f"\n| {len(list(folder.glob('*/slides/*'))):,} slides {HEADER}")
        first = time_command("First run", profile := folder / "profile.json", "run", study, program=_SAMPLED)
        seconds = _seconds_by_step(study)
        idle = time_command("A run with nothing to do", "run", study)
        shares = {kind: time / first.seconds for kind, time in json.loads(profile.read_text()).items()}
        first_runs[slides] = first.seconds
        bars[f"under 4 GB at {slides:,}"] = first.gigabytes < 4
        bars[f"under 15 s when idle at {slides:,}"] = idle.seconds < 15
        bars[f"80% of the time working at {slides:,}"] = shares[WORKING] >= 0.8 or slides < _FULL_SIZE
        print("\nOf the first run:", "; ".join(f"{kind} {share:.1%}" for kind, share in shares.items()))
        print(f"The report is {(folder / 'data_lake/report.html').stat().st_size / 1e6:.1f} MB.")
        print(
            "Seconds:", ", ".join(f"{step} {time:.0f}" for step, time in seconds.most_common(20)), flush=True
        )
    for slides, wall in first_runs.items():
        if slides * 10 in first_runs:
            bars[f"at most 11 times as long as at {slides:,}"] = first_runs[slides * 10] <= 11 * wall
    if missed := [bar for bar, met in bars.items() if not met]:
        raise SystemExit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
