"""Preserved-site folds on the real instances: the branch and bound against CVXPY with CPLEX.

SITESIG_TEST_DATA=DIR python -m benchmarks.folds [--instances N] [--seconds 5] [--rival CPLEX|SCIP]
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.environments import WORK

_CPLEX = "cplex==22.2.0.1"
_PROOFS_NEEDED = {3: 58, 5: 55}
_TIMES_FASTER = 20


def provide_cplex() -> None:
    """Put CPLEX on the path, from a folder apart from the product. CVXPY looks for it when imported."""
    folder = WORK / "cplex"
    if not folder.exists():
        uv = Path(sys.executable).with_name("uv")
        install = ["pip", "install", "-q", "--no-deps", "--python", sys.executable, "--target", str(folder)]
        subprocess.run([uv, *install, _CPLEX], check=True)
    sys.path.append(str(folder))


def compare(counts: np.ndarray, k: int, rival: str, seconds: float) -> dict[str, float]:
    """Both solvers on one instance, under the same constraints. A rival that finds no split scores inf."""
    import cvxpy

    from sitesig.folds import search
    from sitesig.folds.preserved import preserved_site_folds
    from sitesig.folds.programme import formulate

    start = time.perf_counter()
    ours = preserved_site_folds(counts, k)
    our_seconds = time.perf_counter() - start

    excused = int(((ours.fold_counts == 0).any(axis=0) & search.coverable(counts, k)).sum())
    limit = (
        {"cplex_params": {"timelimit": seconds}}
        if rival == "CPLEX"
        else {"scip_params": {"limits/time": seconds}}
    )
    start = time.perf_counter()
    problem, member = formulate(counts, k, classes_excused=excused)
    with warnings.catch_warnings(action="ignore"), suppress(cvxpy.SolverError):
        problem.solve(solver=rival, **limit)
    rival_seconds = time.perf_counter() - start
    found = member.value is not None
    rival_objective = search.objective(counts, member.value.argmax(axis=1), k) if found else np.inf
    return {
        "proved": ours.proved_optimal,
        "perfect": ours.largest_deviation == 0,
        "seconds": our_seconds,
        "rival proved": problem.status == cvxpy.OPTIMAL and rival_seconds < seconds,
        "rival seconds": rival_seconds,
        "rival found none": not found,
        "better": ours.objective < rival_objective,
        "worse": ours.objective > rival_objective,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, help="only the first N, for a quick look")
    parser.add_argument("--seconds", type=float, default=5, help="the rival's limit for each instance")
    parser.add_argument("--rival", choices=["CPLEX", "SCIP"], default="CPLEX")
    options = parser.parse_args()
    if options.rival == "CPLEX":
        provide_cplex()
    source = Path(os.environ["SITESIG_TEST_DATA"]) / "clinical" / "fold_instances.json"
    every_instance = [np.array(instance["counts"]) for instance in json.loads(source.read_text())]
    instances = every_instance[: options.instances]

    met = True
    for k, needed in _PROOFS_NEEDED.items():
        totals = pd.DataFrame(
            compare(counts, k, options.rival, options.seconds) for counts in instances
        ).sum()
        faster = totals["rival seconds"] / totals["seconds"]
        print(f"k = {k}, {len(instances)} instances, against {options.rival}: {faster:.0f} times faster")
        print(totals.round(2).to_string(), end="\n\n", flush=True)
        few_unproved = len(instances) - totals["proved"] <= len(every_instance) - needed
        met &= few_unproved and not totals["worse"] and faster >= _TIMES_FASTER
    print("Every bar is met." if met else "A bar is missed.")
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
