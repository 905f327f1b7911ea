"""What the mock services hold: the real records, or generated ones where those are not at hand."""

import csv
import hashlib
import io
import uuid
from dataclasses import dataclass, field

import openpyxl
import pandas as pd

from sitesig.clinical.tcga.gdc import CDR_FILE_ID

SLIDE = {"data_type": "Slide Image", "data_format": "SVS", "access": "open"}
SUPPLEMENT = {"data_type": "Clinical Supplement", "data_format": "BCR Biotab", "access": "open"}
DEEPHISTOLOGY = {"BRCA": "BRCA", "COAD": "CRC", "READ": "CRC", "HNSC": "HNSC", "KIRC": "KIXX"}


@dataclass
class Records:
    cases: dict = field(default_factory=dict)  # barcode: hit
    files: dict = field(default_factory=dict)  # id: hit
    contents: dict = field(default_factory=dict)  # id, or path under /published/: bytes or Path
    attributes: dict = field(default_factory=dict)  # study: {patient: {attribute: value}}
    sequenced: dict = field(default_factory=dict)  # study: sample ids
    mutated: dict = field(default_factory=dict)  # (study, gene): sample ids

    def add_case(self, barcode, project, site_name, *, sex=None, age=None, stage=None, grade=None):
        self.cases[barcode] = {
            "case_id": identifier(barcode),
            "submitter_id": barcode,
            "project": {"project_id": project},
            "tissue_source_site": {"code": barcode[5:7], "name": site_name},
            "demographic": {"sex_at_birth": sex, "age_at_index": age},
            # As in the GDC's own example, the primary diagnosis is not the first.
            "diagnoses": [
                {"diagnosis_is_primary_disease": False, "ajcc_pathologic_stage": "Stage IV"},
                {"diagnosis_is_primary_disease": True, "ajcc_pathologic_stage": stage, "tumor_grade": grade},
            ],
        }

    def list_slide(self, file_id, name, md5, size):
        strategy = "Diagnostic Slide" if "-DX" in name else "Tissue Slide"
        case = self.cases[name[:12]]
        self._list(file_id, name, md5, size, SLIDE | {"experimental_strategy": strategy, "cases": [case]})

    def add_slide(self, name, content):
        """`content` is bytes or a path. As at the GDC, revised bytes get a new id, which is returned."""
        data = content if isinstance(content, bytes) else content.read_bytes()
        md5 = hashlib.md5(data).hexdigest()
        file_id = identifier(name + md5)
        self.list_slide(file_id, name, md5, len(data))
        self.contents[file_id] = content
        return file_id

    def remove_slides(self):
        self.files = {key: hit for key, hit in self.files.items() if hit["data_type"] != "Slide Image"}

    def set_biotab(self, project, content, table="patient"):
        name = f"nationwidechildrens.org_clinical_{table}_{project[5:].lower()}.txt"
        md5 = hashlib.md5(content).hexdigest()
        self.files = {key: hit for key, hit in self.files.items() if hit["file_name"] != name}
        cases = [{"project": {"project_id": project}}]
        self._list(identifier(name + md5), name, md5, len(content), SUPPLEMENT | {"cases": cases})
        self.contents[identifier(name + md5)] = content

    def _list(self, file_id, name, md5, size, rest):
        self.files[file_id] = {"file_id": file_id, "file_name": name, "md5sum": md5, "file_size": size} | rest


def identifier(text):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, text))


def study_of(cancer):
    return f"{'coadread' if cancer in ('COAD', 'READ') else cancer.lower()}_tcga_pan_can_atlas_2018"


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def biotab(columns, rows):
    lines = [columns, columns, ["CDE_ID:"] * len(columns), *rows]
    return "".join("\t".join(line) + "\n" for line in lines).encode()


def _rows(path):
    with path.open(encoding="utf-8") as lines:
        return list(csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t"))


def real_records(clinical, cancers=("BRCA", "COAD", "READ", "HNSC", "KIRC", "LUAD", "LUSC")):
    """Read without sitesig. No saved replies cover whole projects, so cases are rebuilt from Biotab, and
    cBioPortal's mutations from DeepHistology's `_anymut` calls. Slides are listed but have no bytes."""
    records = Records()
    site_names = {row["TSS Code"]: row["Source Site"] for row in _rows(clinical / "tss/tissueSourceSite.tsv")}
    records.contents[CDR_FILE_ID] = clinical / "tcga_cdr/TCGA-CDR-SupplementalTableS1.xlsx"
    records.contents["ancestry"] = clinical / "ancestry/TCGA_consensus_ancestry.tsv"
    records.contents["immune"] = clinical / "immune/Subtype_Immune_Model_Based.txt"
    for cancer in cancers:
        project, study = f"TCGA-{cancer}", study_of(cancer)
        patients = clinical / f"biotab/nationwidechildrens.org_clinical_patient_{cancer.lower()}.txt"
        records.set_biotab(project, patients.read_bytes())
        for row in _rows(patients)[2:]:
            stated = {name: value for name, value in row.items() if not value.startswith("[")}
            age = stated.get("age_at_diagnosis") or stated.get("age_at_initial_pathologic_diagnosis")
            records.add_case(
                row["bcr_patient_barcode"],
                project,
                site_names[row["bcr_patient_barcode"][5:7]],
                sex=stated.get("gender", "not reported").lower(),
                age=age and int(age),
                stage=stated.get("ajcc_pathologic_tumor_stage"),
                grade=stated.get("tumor_grade", "Not Reported"),
            )
        for row in _rows(clinical / f"manifests/{project}_diagnostic.tsv"):
            barcode = row["filename"][:12]
            if barcode not in records.cases:
                records.add_case(barcode, project, site_names[barcode[5:7]])
            records.list_slide(row["id"], row["filename"], row["md5"], int(row["size"]))
        atlas = clinical / f"cbioportal/{cancer.lower()}_pan_can_atlas/data_clinical_patient.txt"
        records.attributes[study] = {row["PATIENT_ID"]: row for row in _rows(atlas)} if atlas.exists() else {}
        name = f"deephistology/TCGA-{DEEPHISTOLOGY.get(cancer, cancer)}-DX_CLINI.xlsx"
        records.contents[name] = clinical / name
        table = pd.read_excel(clinical / name, engine="openpyxl", index_col="PATIENT")
        calls = table.filter(like="_anymut")
        calls.index += "-01"
        records.sequenced[study] = list(calls.dropna(how="all").index)
        for column in calls:
            records.mutated[study, column.removesuffix("_anymut")] = list(calls.index[calls[column] == "MUT"])
    return records


GENERATED_SITES = {"A1": "MSKCC", "NA": "Duke ", "01": "Memorial Sloan Kettering", "B2": "Asterand"}


def generated_records(patients_per_site=6):
    """TCGA-BRCA with four codes of three institutions. Patient n of a site is ER positive if n is odd, has
    a TP53 mutation if n is 1, and was not sequenced if n is 0. Each has one slide of arbitrary bytes."""
    records, study = Records(), study_of("BRCA")
    patients = {f"TCGA-{code}-{n:04}": n for code in GENERATED_SITES for n in range(patients_per_site)}
    for barcode, n in patients.items():
        name = GENERATED_SITES[barcode[5:7]]
        records.add_case(barcode, "TCGA-BRCA", name, sex="female", age=30 + 10 * n, stage="Stage IIA")
        records.add_slide(f"{barcode}-01Z-00-DX1.svs", hashlib.shake_128(barcode.encode()).digest(200_000))
    receptors = [[barcode, "Positive" if n % 2 else "Negative"] for barcode, n in patients.items()]
    records.set_biotab("TCGA-BRCA", biotab(["bcr_patient_barcode", "er_status_by_ihc"], receptors))
    records.set_biotab("TCGA-BRCA", biotab(["bcr_patient_barcode", "drug_name"], []), table="drug")
    endpoints = [[barcode, "BRCA", n % 2, 400 * n] for barcode, n in patients.items()]
    records.contents[CDR_FILE_ID] = workbook([["bcr_patient_barcode", "type", "PFI", "PFI.time"], *endpoints])
    calls = [[barcode, "afr_admix" if n else "admix"] for barcode, n in patients.items()]
    header = [["Table S1"], ["patient", "consensus_ancestry"]]
    records.contents["ancestry"] = workbook([["Legend"]], [*header, *calls])
    subtypes = [[barcode, "C2"] for barcode in patients]
    records.contents["immune"] = workbook([["TCGA Participant Barcode", "Immune Subtype"], *subtypes])
    records.attributes[study] = {barcode: {"SUBTYPE": "BRCA_LumA"} for barcode in patients}
    records.sequenced[study] = [f"{barcode}-01" for barcode, n in patients.items() if n]
    for gene, carrier in (("TP53", 1), ("BRCA1", 2), ("BRCA2", 3)):
        records.mutated[study, gene] = [f"{barcode}-01" for barcode, n in patients.items() if n == carrier]
    return records
