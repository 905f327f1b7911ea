"""The detection demo on several seeds: `python -m benchmarks.detection_demo`."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from sitesig.lake.query import query_catalog
from sitesig.study.file import STUDY_FILE, load_study

_QUERY = """
    FROM (
        SELECT DISTINCT cohort, network, variant, auroc, won_back
        FROM detection_results LEFT JOIN detection_comparisons USING (cohort, network, variant)
    )
    ORDER BY cohort != 'development', cohort, variant != 'original', variant DESC, network DESC
"""


def _clocks() -> tuple[float, float]:
    usage = getrusage(RUSAGE_CHILDREN)
    return time.perf_counter(), usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3))
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "sitesig_dagster", "demo", folder, "--kind", "detection"]
            before = _clocks()
            subprocess.run([*command, "--seed", str(seed)], check=True, stdout=subprocess.DEVNULL)
            wall, cpu = (end - start for start, end in zip(before, _clocks(), strict=True))
            rows = query_catalog(load_study(Path(folder) / STUDY_FILE).open_lake(), _QUERY)[1]
        print(f"Seed {seed}: {wall:.0f} s, with {cpu:.0f} s of CPU time")
        for cohort, network, variant, auroc, won_back in rows:
            share = "" if won_back is None else f"  wins back {won_back:.0%}"
            print(f"  {cohort:<12} {network:<16} {variant:<10} {auroc:.3f}{share}", flush=True)


if __name__ == "__main__":
    main()
