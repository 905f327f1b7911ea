"""How long `sitesig audit` and `sitesig folds` take from the command line: `python -m benchmarks.audit`."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

_FEATURES = 1024


def write_cohort(folder: Path, patients: int, sites: int) -> None:
    """With real signal, so that the permutation tests cannot stop early."""
    rng = np.random.default_rng(0)
    site = rng.integers(sites, size=patients)
    label = rng.random(patients) < rng.uniform(0.2, 0.8, sites)[site]
    values = rng.normal(size=(patients, _FEATURES)) + 0.3 * rng.normal(size=(sites, _FEATURES))[site]
    values[:, :20] += 0.4 * label[:, None]
    names = [f"p{number}" for number in range(patients)]
    pd.DataFrame({"patient": names, "site": site, "er": label}).to_csv(folder / "table.csv", index=False)
    features = pd.DataFrame(values.astype(np.float32)).add_prefix("f").assign(patient=names)
    pyarrow.csv.write_csv(pa.Table.from_pandas(features), folder / "features.csv")


def measure(name: str, *arguments: object, folder: str) -> None:
    start = time.perf_counter()
    line = [sys.executable, "-m", "sitesig_dagster", *map(str, arguments)]
    process = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed.")
    print(f"| {name} | {time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 1e6:.2f} GB |", flush=True)


def main() -> None:
    example = Path(os.environ["SITESIG_TEST_DATA"]).resolve() / "clinical/preservedsitecv/example.csv"
    print("| Command | Time | Peak memory |\n|---|--:|--:|")
    with TemporaryDirectory() as folder:
        measure("`folds`, 913 patients", "folds", example, "--outcome", "feature", folder=folder)
        for patients, sites in ((1000, 20), (20_000, 60)):
            write_cohort(Path(folder), patients, sites)
            options = ["--outcome", "er", "--features", "features.csv", "--out", patients]
            measure(f"`audit`, {patients:,} × {_FEATURES:,}", "audit", "table.csv", *options, folder=folder)


if __name__ == "__main__":
    main()
