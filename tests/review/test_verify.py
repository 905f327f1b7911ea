import hashlib
import json
import re
import shutil
import zipfile

import pandas as pd
import pytest

import sitesig
from sitesig.atomic import write_json
from sitesig.errors import InputError, RunError
from sitesig.lake.records import Manifest
from sitesig.lake.sealed import write_sealed
from sitesig.lake.store import Lake
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.models import PREDICTIONS
from sitesig.lake.tables.results import OUTCOME_BIAS
from sitesig.review.opening import report_dossier, reports_in
from tests.studies import command, edit_study, run


def forge(path, old, new):
    """Edit a JSON file, and make any seal on it match."""
    content = json.loads(path.read_text().replace(old, new))
    (write_sealed if content.pop("seal", None) else write_json)(path, content)


class InLake:
    def __init__(self, root):
        self.root, self.dossier = root, report_dossier(Lake(root))
        self.before = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in root.glob("files/*/*")}
        self.report = root / self.dossier.manifest(None, "bias_report").files["report.html"].path
        self.models = root / "files/fit_heads"

    def table(self, table):
        return self.root / self.dossier.manifest("demo", table.asset).files[table.file_name].path

    def reseal(self):
        """Puts each new checksum wherever the old one stood, then renames the manifests to match."""
        for path, old in self.before.items():
            if (new := hashlib.sha256(path.read_bytes()).hexdigest()) != old:
                self._replace(old, new)
        while stale := [path for path in self.root.glob("manifests/*") if self._version(path) != path.stem]:
            version = self._version(stale[0])
            stale[0].rename(stale[0].with_stem(version))
            self._replace(stale[0].stem, version)

    def _version(self, path):
        return Manifest.model_validate_json(path.read_bytes()).version

    def _replace(self, old, new):
        for path in self.root.rglob("*.json"):
            if old in path.read_text():
                forge(path, old, new)


class InBundle:
    def __init__(self, root):
        self.root, self.report, self.models = root, root / "report.html", root / "models"

    def table(self, table):
        return self.root / f"tables/1-demo/{table.file_name}"

    def reseal(self):
        sums = self.root / "SHA256SUMS"
        names = [line.partition("  ")[2] for line in sums.read_text().splitlines()]
        sums.write_text(
            "".join(
                f"{hashlib.sha256((self.root / name).read_bytes()).hexdigest()}  {name}\n" for name in names
            )
        )


@pytest.fixture(params=["lake", "bundle"])
def copy(request, tmp_path):
    if request.param == "lake":
        return InLake(request.getfixturevalue("lake"))
    shutil.unpack_archive(request.getfixturevalue("bundle"), tmp_path / "unpacked")
    return InBundle(tmp_path / "unpacked")


def rewrite(copy, table, change):
    rows = pd.read_parquet(copy.table(table))
    table.write(change(rows), copy.table(table))


def failures(copy):
    return "\n".join(sitesig.verify(copy.root).failures)


def test_a_moved_lake_passes_and_is_left_as_it_was(lake):
    before = {path: path.stat().st_mtime_ns for path in lake.rglob("*")}
    result = sitesig.verify(lake)
    assert result.passed
    assert len(result.checked) == 6
    assert any("come from the slides" in line for line in result.not_checked)
    assert {path: path.stat().st_mtime_ns for path in lake.rglob("*")} == before


def test_an_earlier_report_still_passes(reviewed):
    earliest = next(iter(reports_in(Lake(reviewed.parent / "data_lake")).values())).fingerprint
    assert sitesig.verify(reviewed, report=f"{earliest}.report.html").failures == []


def test_a_bundle_passes_in_an_empty_folder(bundle, tmp_path):
    shutil.copy(bundle, tmp_path)
    result = command("verify", bundle.name, "--json", cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)["failures"]) == (0, [])
    assert [path.name for path in tmp_path.iterdir()] == [bundle.name]


def test_an_edited_prediction_is_found_even_with_matching_checksums(copy):
    rewrite(copy, PREDICTIONS, lambda rows: rows.assign(score=rows.score.mask(rows.index == 5, 0.999)))
    assert "predictions.parquet" in failures(copy)
    copy.reseal()
    assert "predictions of demo has score = 0.999 at (biology_only, none, standard" in failures(copy)


def test_an_edited_figure_is_found_in_its_table(copy):
    rewrite(copy, OUTCOME_BIAS, lambda rows: rows.assign(auroc_preserved=0.99))
    copy.reseal()
    assert "outcome_bias of demo has auroc_preserved = 0.99 at (biology_only, none" in failures(copy)


def test_an_edited_figure_is_found_in_the_report(copy):
    copy.report.write_text(
        copy.report.read_text().replace("<dt>Standard</dt><dd>0.", "<dt>Standard</dt><dd>1.", 1)
    )
    copy.reseal()
    assert "report.html says 'Standard 1." in (found := failures(copy))
    assert "under 'biology_only" in found


def test_a_swapped_checkpoint_is_found(copy):
    for first in copy.models.glob("*.preserved-1.npz"):
        second = first.with_name(first.name.replace("-1.", "-2."))
        contents = first.read_bytes(), second.read_bytes()
        second.write_bytes(contents[0]), first.write_bytes(contents[1])
    found = failures(copy)
    assert "preserved-1.npz" in found
    assert "does not match its checksum" in found


def test_a_missing_file_is_named(copy):
    copy.table(FOLD_ASSIGNMENTS).unlink()
    result = command("verify", copy.root)
    assert result.returncode == 1
    assert "fold_assignments.parquet" in result.stdout
    assert "is missing" in result.stdout
    assert "Traceback" not in result.stderr


def test_a_patient_in_two_folds_is_found_with_matching_checksums(copy):
    def plant(rows):
        row = rows[(rows.patient == "TCGA-A1-A0SB") & (rows.outcome == "noise") & (rows.scheme == "standard")]
        return pd.concat([rows, row.assign(fold=row.fold % 3 + 1)])

    rewrite(copy, FOLD_ASSIGNMENTS, plant)
    copy.reseal()
    found = failures(copy)
    assert "checksum" not in found
    assert "fold_assignments of demo has a patient in two folds: TCGA-A1-A0SB (noise, standard)" in found
    assert "was trained on patients that it is tested on: TCGA-A1-A0SB" in found


def test_a_broken_chain_is_found(lake):
    dossier = report_dossier(Lake(lake))
    (lake / f"manifests/{dossier.versions['demo', 'stain_normalizers']}.json").unlink()
    record = lake / f"files/{dossier.manifest('demo', 'predictions').pieces[0]}.json"
    forge(record, '"version": 1', '"version": 7')
    found = "\n".join(sitesig.verify(lake).failures)
    assert "made from stain_normalizers of demo, whose manifest" in found
    assert "behind predictions of demo, has been altered" in found


def test_a_bundle_reaches_nothing_outside_itself(bundle, tmp_path):
    (inner := tmp_path / "inner").mkdir()
    with zipfile.ZipFile(bundle) as honest, zipfile.ZipFile(inner / "b.zip", "w") as altered:
        for name in honest.namelist():
            content = honest.read(name)
            if name == "lineage/records.jsonl":
                content = content.replace(b'"path":"files/fit_heads/', f'"path":"{tmp_path}/'.encode())
            altered.writestr(name, content)
        altered.writestr("../escaped.txt", "text")
    found = "\n".join(sitesig.verify(inner / "b.zip").failures)
    assert "../escaped.txt is not in SHA256SUMS" in found
    assert "outside itself" in found
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["b.zip", "inner"]


def test_what_is_no_bundle_is_refused(tmp_path):
    (tmp_path / "junk.zip").write_text("junk")
    with pytest.raises(InputError, match="not a whole"):
        sitesig.verify(tmp_path / "junk.zip")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("notes.txt", "text")
    with pytest.raises(RunError, match=r"bundle\.json"):
        sitesig.verify(tmp_path / "other.zip")


def test_a_bundle_that_claims_another_version_does_not_pass(bundle, tmp_path):
    shutil.unpack_archive(bundle, tmp_path)
    records = tmp_path / "lineage/records.jsonl"
    records.write_text(
        re.sub(r'"layout":"\w+"', '"layout":"x"', records.read_text()).replace('"version":2', '"version":0')
    )
    InBundle(tmp_path).reseal()
    result = sitesig.verify(tmp_path)
    assert (result.passed, result.failures) == (False, [])
    assert "outcome_bias of demo" in str(result.unfinished)
    assert "laid the report out" in str(result.unfinished)


def test_a_catalog_without_its_checksum_fails(lake):
    (lake / "catalog.json").unlink()
    assert "catalog.duckdb" in str(sitesig.verify(lake).failures)


def test_a_study_passes_with_a_cohort_that_is_out_of_date(study):
    clinical = {"tables": "clinical.csv", "outcomes": "noise"}
    edit_study(study, cohorts={"a": clinical, "b": clinical})
    run(study)
    edit_study(study, min_site_size=2)
    run(study, cohorts=["a"])
    assert sitesig.verify(study).passed
