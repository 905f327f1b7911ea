"""Clinical heterogeneity in six TCGA cohorts, beside what Howard et al. 2021 print.

    SITESIG_TEST_DATA=FOLDER python -m benchmarks.howard_clinical

Slides are counted, as in the paper. docs/tcga.md explains each difference.
"""

import os
import sys
from pathlib import Path

import pandas as pd

from sitesig.bias.heterogeneity import clinical_heterogeneity
from sitesig.clinical.barcodes import site_code_of
from sitesig.clinical.cohort import ClinicalCohort
from sitesig.clinical.settings import Outcome
from sitesig.clinical.tcga.cohort import TcgaSources, tcga_cohort
from sitesig.clinical.tcga.files import read_manifest

LARGE_SITE_SLIDES = 20
EVERYWHERE = ["age", "ancestry", "stage", "pfs_3y", "immune_subtype"]
BREAST = ["histology", "er_status", "pr_status", "her2_status", "pam50", "TP53_driver", "MAP3K1_driver"]
COLORECTAL = ["sex", "bmi", "histology", "subsite", "msi_status", "BRAF_driver", "RNF43_driver"]
# Projects, DeepHistology's name for them, and the outcomes beyond those of every cohort.
COHORTS = {
    "BRCA": (["BRCA"], "BRCA", BREAST),
    "COADREAD": (["COAD", "READ"], "CRC", COLORECTAL),
    "HNSC": (["HNSC"], "HNSC", ["sex", "grade", "hpv_status", "TP53_driver", "RHOA_driver"]),
    "KIRC": (["KIRC"], "KIXX", ["sex", "grade"]),
    "LUAD": (["LUAD"], "LUAD", ["sex", "TP53_driver", "STK11_driver"]),
    "LUSC": (["LUSC"], "LUSC", ["sex", "PIK3R1_driver"]),
}
# The paper's n, where its text gives one, and whether it says that the variable varies by site.
PAPER: dict[tuple[str, str], tuple[int | None, bool]] = {
    ("BRCA", "age"): (None, True),
    ("BRCA", "ancestry"): (None, True),
    ("BRCA", "er_status"): (969, True),
    ("BRCA", "pr_status"): (966, True),
    ("BRCA", "her2_status"): (847, True),
    ("BRCA", "pam50"): (914, True),
    ("BRCA", "TP53_driver"): (1004, True),
    ("BRCA", "immune_subtype"): (1002, True),
    ("HNSC", "hpv_status"): (332, True),
    **{(cohort, "stage"): (None, True) for cohort in COHORTS},
    **{(cohort, "pfs_3y"): (None, cohort not in ("LUAD", "COADREAD")) for cohort in COHORTS},
    ("BRCA", "pfs_3y"): (458, True),
}


def local_cohort(clinical: Path, name: str) -> ClinicalCohort:
    projects, deephistology, outcomes = COHORTS[name]
    biotab = "biotab/nationwidechildrens.org_clinical_patient_{}.txt"
    files = {
        "site_codes": [clinical / "tss/tissueSourceSite.tsv"],
        "cdr": [clinical / "tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx"],
        "ancestry": [clinical / "ancestry/TCGA_consensus_ancestry.tsv"],
        "immune": [clinical / "immune/Subtype_Immune_Model_Based.txt"],
        "deephistology": [clinical / f"deephistology/TCGA-{deephistology}-DX_CLINI.xlsx"],
        "biotab": [clinical / biotab.format(project.lower()) for project in projects],
        "cbioportal": list(clinical.glob(f"cbioportal/{name.lower()}_pan_can_atlas/*_patient.txt")),
    }
    manifests = [clinical / f"manifests/TCGA-{project}_diagnostic.tsv" for project in projects]
    slides = [slide for manifest in manifests for slide in read_manifest(manifest)]
    return tcga_cohort(TcgaSources(files, slides), [Outcome(name=one) for one in (*EVERYWHERE, *outcomes)])


def compare(clinical: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each cohort, and one for each cohort and variable."""
    sizes, tests = [], []
    for name in COHORTS:
        cohort = local_cohort(clinical, name)
        slides = cohort.slides.merge(cohort.patients)
        large = slides[slides.groupby("site")["slide"].transform("size") >= LARGE_SITE_SLIDES]
        sizes.append(
            {
                "cohort": name,
                "slides": len(slides),
                "patients": len(cohort.patients),
                "codes": cohort.patients["patient"].map(site_code_of).nunique(),
                "institutions": cohort.patients["site"].nunique(),
                "large_sites": large["site"].nunique(),
            }
        )
        units = large.merge(cohort.labels.drop(columns="slide")).rename(columns={"outcome": "variable"})
        by_slide = clinical_heterogeneity(units, seed=0)
        by_patient = clinical_heterogeneity(units.drop_duplicates(["patient", "variable"]), seed=0)
        tests.append(by_slide.assign(cohort=name, q_by_patient=by_patient["q_value"]))
    ours = pd.concat(tests, ignore_index=True)
    paper = [PAPER.get(key, (None, None)) for key in zip(ours["cohort"], ours["variable"], strict=True)]
    return pd.DataFrame(sizes), ours.assign(
        varies=ours["q_value"] < 0.05,
        paper_n=pd.array([n for n, _ in paper], dtype="Int64"),
        paper_varies=pd.array([varies for _, varies in paper], dtype="boolean"),
    )


def main() -> None:
    if not (folder := os.environ.get("SITESIG_TEST_DATA")):
        sys.exit("Set SITESIG_TEST_DATA to the folder that holds clinical/.")
    sizes, tests = compare(Path(folder) / "clinical")
    shown = ["cohort", "variable", "n", "paper_n", "varies", "paper_varies", "chi2", "dof", "p_value"]
    shown += ["q_value", "p_permutation", "cramers_v", "q_by_patient"]
    print(sizes.to_string(index=False), end="\n\n")
    print(
        tests[shown].to_string(index=False, float_format="{:.3g}".format, na_rep="").replace("<NA>", "    ")
    )
    stated = tests.dropna(subset="paper_varies")
    agreeing = (stated["varies"] == stated["paper_varies"]).sum()
    print(f"\n{agreeing} of the paper's {len(stated)} statements on what varies by site are reproduced.")


if __name__ == "__main__":
    main()
