"""How long `sitesig audit` and `sitesig folds` take, and the manual's worked example."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import sitesig
from benchmarks.verdicts import REAL_TABLES
from benchmarks.waiting import HEADER, time_command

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


def worked_example(clinical: Path) -> None:
    print(
        "\n| Table | Patients | Site AUROC | Standard | Unseen sites | Within site | Site alone | Verdict |"
    )
    print("|---" * 8 + "|")
    for name in REAL_TABLES:
        cdr = clinical / "tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx"
        row = sitesig.audit(cdr, "PFI", features=clinical / "features" / name)
        aurocs = (row.auroc_standard, row.auroc_preserved, row.auroc_within_site, row.auroc_site_only)
        cells = [name, row.n, f"{row.site_auroc:.3f}", *(f"{auroc:.2f}" for auroc in aurocs), row.verdict]
        print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    example = Path(os.environ["SITESIG_TEST_DATA"]).resolve() / "clinical/preservedsitecv/example.csv"
    print(f"| Command {HEADER}")
    with TemporaryDirectory() as folder:
        time_command("`folds`, 913 patients", "folds", example, "--outcome", "feature", cwd=folder)
        for patients, sites in ((1000, 20), (20_000, 60)):
            write_cohort(Path(folder), patients, sites)
            options = ["--outcome", "er", "--features", "features.csv", "--out", patients]
            time_command(f"`audit`, {patients:,} × {_FEATURES:,}", "audit", "table.csv", *options, cwd=folder)
    worked_example(example.parents[1])


if __name__ == "__main__":
    main()
