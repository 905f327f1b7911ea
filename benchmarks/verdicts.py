"""How often the verdicts, and the paper's t-tests, are right on cohorts whose truth is known.

python -m benchmarks.verdicts [--cohorts 1000] [--design NAME]... [--kind NAME]... [--real]
"""

import argparse
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import Design, Truth, simulate
from sitesig.bias.cross_validation import out_of_fold_scores
from sitesig.bias.evidence import SCHEMES, assess_outcome
from sitesig.bias.verdicts import decide_verdicts
from sitesig.folds.plan import plan_folds, with_folds
from sitesig.parallel import core_count

FIXED_SCORES = "fixed scores"
DESIGNS = {
    "600 patients": Design(),
    "150 patients": Design(patients=150),
    "4 sites": Design(sites=4),
    "3 classes": Design(classes=3),
    "slide outcome": Design(most_slides=3),
    FIXED_SCORES: Design(),
}
KINDS = {
    "noise": Truth(0.5, signature=True, prevalence_differs=False),
    "site only": Truth(0.5, signature=True, prevalence_differs=True),
    "signal": Truth(0.7, signature=False, prevalence_differs=True),
    "signal and site": Truth(0.7, signature=True, prevalence_differs=True),
}
# Each column: the kind of cohort, what is counted, and the lowest and highest acceptable rate.
RATES = {
    "False signal, noise": ("noise", "signal", 0, 0.07),
    "False signal, site only": ("site only", "signal", 0, 0.07),
    "False inflation": ("signal", "inflation", 0, 0.07),
    "Signal found": ("signal", "signal", 0.90, 1),
    "Signal found under a signature": ("signal and site", "signal", 0.85, 1),
    "Site only, called `site_driven`": ("site only", "site_driven", 0.90, 1),
}
REAL_TABLES = ("luad.hifs.csv", "lusc.hifs.csv", "esca_features_slide.csv", "paad_features_slide.csv")


def calls(units: pd.DataFrame, features: np.ndarray, seed: int, *, refit: bool = True) -> dict[str, bool]:
    """What we, and the paper's tests, declare of a cohort; nothing if it cannot be assessed."""
    plan = plan_folds(units, 3, seed)
    if plan.reason:
        return {}
    units, classes = with_folds(units, plan), sorted(units["label"].unique())
    scores = {name: out_of_fold_scores(features, units, units[f"{name}_fold"], classes) for name in SCHEMES}
    evidence = assess_outcome(units, scores, classes, features=features if refit else None, seed=seed)
    verdict = decide_verdicts([evidence])[0].verdict
    paper_signal, paper_inflation = evidence.p_paper_preserved <= 0.05, evidence.p_paper_drop <= 0.05
    declared = {
        "signal": verdict in ("robust", "unresolved", "inflated"),
        "inflation": verdict in ("inflated", "site_driven"),
        "paper signal": paper_signal,
        "paper inflation": paper_inflation,
    }
    if evidence.auroc_standard > 0.65:
        declared["site_driven"] = verdict == "site_driven"
        declared["paper site_driven"] = paper_inflation and not paper_signal
    return declared


def simulated_calls(design: str, kind: str, seed: int) -> dict[str, bool]:
    rng = np.random.default_rng([crc32(f"{design}/{kind}".encode()), seed])
    return calls(*simulate(DESIGNS[design], KINDS[kind], rng), seed, refit=design != FIXED_SCORES)


def real_cohort(
    clinical: Path, name: str, label_of: Callable[[str], str | None]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Each patient's first row of a TCGA feature table, without those that have no label."""
    table = pd.read_csv(clinical / "features" / name, low_memory=False)
    if "Slide" in table:
        patient, features = table["Slide"].str[:12], table.filter(like="Feature_")
    else:
        patient, features = table["bcr_patient_barcode"], table.iloc[:, 2:609]
    units = pd.DataFrame({"patient": patient, "site": patient.str[5:7], "label": patient.map(label_of)})
    units = units.drop_duplicates("patient").dropna()
    return units, features.loc[units.index].to_numpy(float)


def permuted_calls(units: pd.DataFrame, features: np.ndarray, seed: int) -> dict[str, bool]:
    # Not the seed's own stream, from which the folds are drawn.
    rng = np.random.default_rng([crc32(b"labels"), seed])
    permuted = units.groupby("site")["label"].transform(lambda labels: rng.permutation(labels.to_numpy()))
    return calls(units.assign(label=permuted), features, seed)


def simulated_rows(
    pool: ProcessPoolExecutor, design: str, kinds: list[str], cohorts: int
) -> Iterator[tuple[str, bool]]:
    """Each cell of a design's row, and whether it meets its bar. Power has a bar in the first design only."""
    declared = {
        kind: pd.DataFrame(pool.map(partial(simulated_calls, design, kind), range(cohorts), chunksize=10))
        for kind in kinds
    }
    for kind, call, lowest, highest in RATES.values():
        if kind not in kinds:
            continue
        ours, papers = declared[kind].reindex(columns=[call, f"paper {call}"]).astype(float).mean()
        barred = lowest == 0 or design == next(iter(DESIGNS))
        yield f"{ours:.1%} ({papers:.1%})", not barred or lowest <= ours <= highest


def real_rows(pool: ProcessPoolExecutor, cohorts: int) -> Iterator[tuple[str, bool]]:
    """False signal on real features, with progression permuted within each site."""
    clinical = Path(os.environ["SITESIG_TEST_DATA"]) / "clinical"
    cdr = pd.read_excel(clinical / "tcga_cdr" / "TCGA-CDR-SupplementalTableS1.xlsx", engine="calamine")
    progression = (
        pd.to_numeric(cdr.set_index("bcr_patient_barcode")["PFI"], errors="coerce").dropna().astype(str)
    )
    for name in REAL_TABLES:
        one_permutation = partial(permuted_calls, *real_cohort(clinical, name, progression.get))
        declared = pd.DataFrame(pool.map(one_permutation, range(cohorts), chunksize=10)).mean()
        yield f"{declared['signal']:.1%} ({declared['paper signal']:.1%})", declared["signal"] <= 0.07


def print_row(name: str, cells: list[tuple[str, bool]]) -> bool:
    print(
        "|",
        " | ".join([name, *(text if met else f"**{text} missed**" for text, met in cells)]),
        "|",
        flush=True,
    )
    return all(met for _, met in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=1000, help="of each kind, in each design")
    parser.add_argument("--design", action="append", choices=list(DESIGNS))
    parser.add_argument("--kind", action="append", choices=list(KINDS))
    parser.add_argument("--real", action="store_true", help="use the feature tables in SITESIG_TEST_DATA")
    parser.add_argument("--jobs", type=int, default=core_count())
    options = parser.parse_args()
    kinds = options.kind or list(KINDS)
    columns = REAL_TABLES if options.real else [name for name, rate in RATES.items() if rate[0] in kinds]
    print(f"{options.cohorts} cohorts of each kind; the paper's t-tests in brackets.\n")
    print("| Design |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    with ProcessPoolExecutor(options.jobs, initializer=threadpool_limits, initargs=(1,)) as pool:
        if options.real:
            met = [print_row("False signal", list(real_rows(pool, options.cohorts)))]
        else:
            met = [
                print_row(design, list(simulated_rows(pool, design, kinds, options.cohorts)))
                for design in options.design or DESIGNS
            ]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
