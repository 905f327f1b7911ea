"""Whether a fine-tuned ResNet-18 tells the sites of the real NuCLS fields apart. Needs SITESIG_TEST_DATA."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml


def main() -> None:
    fields = Path(os.environ.get("SITESIG_TEST_DATA", "")).resolve() / "images/nucls_brca"
    cohort = {
        "tables": str(fields / "index.csv"),
        "columns": {"slide": "file"},
        "slides": str(fields),
        "mpp": 0.2,
    }
    study = {
        "cohorts": {"nucls": cohort},
        "tiles": {"px": 224, "um": 48},
        "min_site_size": 14,
        "conditions": ["none"],
        "model": {"encoder": "hf://timm/resnet18.a1_in1k", "training": "finetune"},
    }
    with TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(yaml.safe_dump(study))
        line = [sys.executable, "-m", "sitesig_dagster", "run", folder, "--select", "site_prediction"]
        sys.exit(subprocess.run(line, check=False).returncode)


if __name__ == "__main__":
    main()
