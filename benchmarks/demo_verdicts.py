"""How often the demo's verdicts equal the planted ones: `python -m benchmarks.demo_verdicts`."""

import argparse
import json
import tempfile
from pathlib import Path

from sitesig.pipeline.report import current_report
from sitesig.study.file import Study, load_study
from sitesig.synthetic.demo import write_demo
from sitesig_dagster.runner import run_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    right = total = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seed in parser.parse_args().seeds:
            for row, planted in _verdicts(_headline_only(write_demo(folder, seed=seed))):
                right, total = right + (row["verdict"] == planted), total + 1
                figures = " ".join(
                    f"{row[f'auroc_{name}']:.2f}" for name in ("standard", "preserved", "within_site")
                )
                miss = "" if row["verdict"] == planted else f"  (planted: {planted})"
                print(f"seed {seed}  {row['outcome']:<17} {figures}  {row['verdict']}{miss}", flush=True)
    print(f"{right} of {total} verdicts equal the planted ones")


def _headline_only(path: Path) -> Study:
    """Verdicts are decided per condition, so the others need not be computed."""
    path.write_text(path.read_text().replace("[none, macenko, grayscale]", "[none]") + "corrections: []\n")
    return load_study(path)


def _verdicts(study: Study) -> list[tuple[dict, str]]:
    if failures := run_study(study).failures:
        raise SystemExit("\n".join(failures))
    truth = json.loads((study.path.parent / "truth.json").read_text())
    return [(row, truth[row["outcome"]]) for row in current_report(study)[1]]


if __name__ == "__main__":
    main()
