"""Against published tables, and values computed from them without sitesig."""

import json

import pandas as pd
import pytest

from benchmarks.howard_clinical import compare, local_cohort
from sitesig.clinical.cohort import assemble_cohort
from sitesig.clinical.settings import Columns, Outcome
from sitesig.clinical.tcga.cohort import tcga_cohort
from sitesig.clinical.tcga.fetch import fetch_sources
from sitesig.clinical.tcga.files import RemoteFile, read_manifest
from sitesig.clinical.tcga.readers import Sources, read_cases
from sitesig.errors import InputError
from tests.clinical.mock_services import MockServices
from tests.clinical.records import real_records

REFUSED = {
    "camelyon17_stage_labels.csv": "has a site",
    "panda_train-5kfold.csv": "no patient column",
    "diseaseStudy.tsv": "no patient column",
    "tissueSourceSite.tsv": "no table of patients",
}
COLORECTAL_FOLD_COLUMNS = {"bmi": "bmi", "subsite": "subsite", "histology": "mucinous", "pfs_3y": "pfi"}
PATIENTS = {
    "biotab/nationwidechildrens.org_clinical_patient_brca.txt": 1099,
    "cbioportal/brca_pan_can_atlas/data_clinical_sample.txt": 1084,
    "cbioportal/luad_pan_can_atlas/data_clinical_patient.txt": 566,
    "cbioportal/hnsc_firehose_legacy/data_clinical_patient.txt": 528,
    "gdc_clinical/kirc_submitter_id/clinical.tsv": 537,
    "gdc_clinical/lusc_case_submitter_id/clinical.tsv": 504,
    "gdc_clinical/coad_dotted_columns/clinical.tsv": 100,
    "slideflow/howard_tcga_brca_complete.csv": 1039,
    "tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx": 11160,
}


@pytest.fixture(scope="module")
def clinical(real_data):
    return real_data / "clinical"


def cohort_of(path, *outcomes):
    defined = [Outcome(name=name) for name in outcomes]
    return assemble_cohort([path], columns=Columns(), outcomes=defined, slide_outcomes=[])


def test_every_table_loads_or_is_refused_with_the_cause(clinical):
    counted = {}
    for path in sorted(path for path in clinical.rglob("*.*") if path.suffix != ".md"):
        if cause := "JSON" if path.suffix.endswith("json") else REFUSED.get(path.name):
            with pytest.raises(InputError, match=cause):
                cohort_of(path)
        else:
            counted[path.relative_to(clinical).as_posix()] = len(cohort_of(path).patients)
    assert PATIENTS.items() <= counted.items()


def test_a_second_diagnosis_is_no_conflict(clinical):
    path = clinical / "gdc_clinical/coad_dotted_columns/clinical.tsv"
    labels = cohort_of(path, "diagnoses.ajcc_pathologic_stage").labels
    assert labels["patient"].is_unique
    assert labels["label"].str.startswith("Stage").sum() > 90


def test_nucls(real_data):
    tumour = Outcome(name="tumour", column="label", drop=["mixed"])
    index = real_data / "images/nucls_brca/index.csv"
    cohort = assemble_cohort([index], columns=Columns(slide="file"), outcomes=[], slide_outcomes=[tumour])
    assert (len(cohort.slides), len(cohort.patients), cohort.patients["site"].nunique()) == (412, 124, 18)
    assert len(cohort.labels) == (pd.read_csv(index)["label"] != "mixed").sum()


def test_the_papers_findings(clinical):
    sizes, tests = compare(clinical)
    sizes, tests = sizes.set_index("cohort"), tests.set_index(["cohort", "variable"])
    assert list(sizes["large_sites"]) == [15, 9, 7, 7, 8, 9]
    assert list(sizes.loc["COADREAD", ["codes", "institutions"]]) == [37, 24]
    breast = tests.loc["BRCA"].loc[["er_status", "pr_status", "pam50", "TP53_driver", "immune_subtype"]]
    assert list(breast["n"]) == [969, 966, 914, 1004, 1002]
    assert list(breast["chi2"]) == pytest.approx([34.16, 40.05, 156.16, 25.24, 99.84], abs=0.005)
    assert list(tests.xs("pfs_3y", level="variable")["n"]) == [463, 238, 219, 343, 230, 177]
    stated = tests.dropna(subset="paper_varies")
    assert list(stated["varies"]) == list(stated["paper_varies"])


def test_colorectal_outcomes_match_the_authors_folds(clinical):
    labels = local_cohort(clinical, "COADREAD").labels
    folds = pd.read_csv(clinical / "preservedsitecv/coad_splits.csv")
    differences = {}
    for ours, theirs in COLORECTAL_FOLD_COLUMNS.items():
        labelled = set(labels.loc[labels["outcome"] == ours, "patient"]) & set(folds["submitter_id"])
        published = set(folds.dropna(subset=f"CV3_{theirs}_standard")["submitter_id"])
        differences[ours] = (len(labelled - published), len(published - labelled))
    # One of the authors' patients has a BMI of 272, and 13 whom TCGA-CDR can class have no fold.
    assert differences == {"bmi": (0, 1), "subsite": (0, 0), "histology": (0, 0), "pfs_3y": (13, 0)}


def test_the_services_give_what_the_files_give(clinical, tmp_path):
    names = ["ancestry", "er_status", "her2_status", "immune_subtype", "pam50", "pfs_3y", "TP53_driver"]
    outcomes = [Outcome(name=name) for name in names]
    with MockServices(real_records(clinical, ["BRCA"])) as mock:
        fetched = fetch_sources(["TCGA-BRCA"], outcomes, services=mock.services, folder=tmp_path)
    served, local = tcga_cohort(fetched.sources, outcomes), local_cohort(clinical, "BRCA")
    assert fetched.slides == read_manifest(clinical / "manifests/TCGA-BRCA_diagnostic.tsv")
    assert served.patients.equals(local.patients)
    assert served.labels.equals(local.labels[local.labels["outcome"].isin(names)].reset_index(drop=True))


def test_saved_replies_of_the_gdc(clinical, tmp_path):
    hit = json.loads((clinical / "gdc_api/hits/cases.ndjson").read_text())
    (tmp_path / "pages.json").write_text(json.dumps([{"data": {"hits": [hit]}}]))
    case = read_cases(tmp_path / "pages.json").loc["TCGA-D8-A13Y"]
    assert list(case.dropna()) == ["D8", "Greater Poland Cancer Center", "female", "52", "Stage IA"]
    slides = json.loads((clinical / "gdc_api/hits/slide_files_TCGA-BH-A0EA.json").read_text())
    assert RemoteFile.from_hit(slides[0]) in read_manifest(clinical / "manifests/TCGA-BRCA_diagnostic.tsv")


def test_a_real_maf(clinical):
    maf = clinical / "cbioportal/maf/tcga_laml.maf.gz"
    rows = pd.read_table(maf)
    calls = Sources({"maf": [maf]}, sorted(set(rows["Tumor_Sample_Barcode"]))).mutation("FLT3")
    coding = rows[rows["Variant_Classification"].str.contains("Mutation|Frame|Splice")]
    carriers = set(coding.loc[coding["Hugo_Symbol"] == "FLT3", "Tumor_Sample_Barcode"])
    assert set(calls.index[calls == "mutated"]) == carriers
    assert (calls == "wild type").sum() == 193 - len(carriers)
