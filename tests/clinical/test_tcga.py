import json
from datetime import UTC, datetime

import pytest

from sitesig.clinical.sampling import sample_per_site
from sitesig.clinical.settings import Outcome
from sitesig.clinical.tcga.cohort import tcga_cohort
from sitesig.clinical.tcga.fetch import current_release, fetch_sources
from sitesig.clinical.tcga.settings import Services
from sitesig.errors import InputError, RunError
from tests.clinical.records import biotab

EVERY_SOURCE = ["er_status", "stage", "ancestry", "immune_subtype", "pam50", "TP53"]


@pytest.fixture
def pull(mock, tmp_path):
    def run(*definitions, projects=("TCGA-BRCA",), services=None, **options):
        outcomes = [Outcome.model_validate(one) for one in definitions]
        settings = Services(**mock.settings | (services or {}))
        fetched = fetch_sources(projects, outcomes, services=settings, folder=tmp_path / "raw", **options)
        return fetched, tcga_cohort(fetched.sources, outcomes, tables=options.get("tables", ()))

    return run


def at_asterand(cohort, outcome):
    """The label, or else the reason, of each patient of one site."""
    labels = cohort.labels.query("outcome == @outcome").set_index("patient")["label"]
    reasons = cohort.exclusions.query("outcome == @outcome").set_index("patient")["reason"]
    return list(labels.combine_first(reasons).filter(like="-B2-"))


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("ER", ["negative", "positive"] * 3),
        ("stage", ["II"] * 6),
        ("sex", ["female"] * 6),
        ("age", ["<40", "40 to <60", "40 to <60", "≥60", "≥60", "≥60"]),
        ({"name": "old", "column": "age", "bins": [65]}, ["<65"] * 4 + ["≥65"] * 2),
        ("ancestry", ["no call of one ancestry"] + ["afr"] * 5),
        ("immune_subtype", ["C2"] * 6),
        ("pam50", ["LumA"] * 6),
        ("TP53", ["not sequenced", "mutated"] + ["wild type"] * 4),
        ("brca_mutation", ["not sequenced", "wild type", "mutated", "mutated", "wild type", "wild type"]),
        ("pfs_3y", ["censored before 1095.75", "event", "censored before 1095.75"] + ["event_free"] * 3),
        ("er_status_by_ihc", ["Negative", "Positive"] * 3),
        ("grade", ["no grade"] * 6),
    ],
)
def test_outcomes_by_name(pull, definition, expected):
    _, cohort = pull(definition)
    assert at_asterand(cohort, Outcome.model_validate(definition).name) == expected


def test_codes_and_spellings_merge_into_institutions(pull):
    _, cohort = pull()
    assert cohort.patients["site"].value_counts().to_dict() == {"MSKCC": 12, "Asterand": 6, "Duke": 6}


def test_the_code_table_names_sites_that_the_reply_does_not(mock, pull, tmp_path):
    for case in mock.records.cases.values():
        if case["tissue_source_site"]["code"] == "NA":
            del case["tissue_source_site"]
    with pytest.raises(InputError, match=r"site codes NA.*site_codes"):
        pull()
    (tmp_path / "codes.tsv").write_text("TSS Code\tSource Site\nNA\tASTERAND\n")
    _, cohort = pull(services={"site_codes": "codes.tsv"}, relative_to=tmp_path)
    assert cohort.patients["site"].nunique() == 2


def test_only_what_the_outcomes_need_is_fetched(mock, pull):
    fetched, _ = pull("er_status")
    assert [one.kind for one in fetched.snapshots] == ["slides", "cases", "supplements", "biotab"]
    assert mock.count("/cbioportal") == mock.count("/published") == 0


def test_faults_and_small_pages_change_nothing(mock, pull, tmp_path):
    _, clean = pull(*EVERY_SOURCE)
    (tmp_path / "raw").rename(tmp_path / "first")
    mock.largest_page = 5
    for path in ("/status", "/cases", "/files", "/gdc/data/", "/ancestry", "/clinical-data", "/mutations"):
        mock.fail(path, 429, 500, "cut", "reset", "error_page")
    _, troubled = pull(*EVERY_SOURCE)
    assert all(frame.equals(vars(clean)[name]) for name, frame in vars(troubled).items())


def test_an_unknown_field_is_an_error(mock, pull):
    mock.known_fields.remove("md5sum")
    with pytest.raises(RunError, match=r"unrecognized values: \[md5sum\]"):
        pull()


def test_a_listing_that_repeats_a_record_is_an_error(mock, pull):
    mock.records.cases["again"] = mock.records.cases["TCGA-A1-0000"]
    with pytest.raises(RunError, match="25 records but sent 24"):
        pull()


def test_the_same_release_is_not_fetched_again(mock, pull):
    first, _ = pull(*EVERY_SOURCE)
    assert all(one.path.name.startswith(one.fetched[:10]) for one in first.snapshots)
    assert datetime.fromisoformat(first.snapshots[0].fetched) <= datetime.now(UTC)
    mock.requests.clear()
    assert pull(*EVERY_SOURCE, refresh=False)[0] == first
    assert not mock.requests
    assert pull(*EVERY_SOURCE)[0] == first
    assert len(mock.requests) == 2  # each service's release


def test_a_new_release_is_fetched_and_the_old_one_kept(mock, pull):
    old, _ = pull("er_status", "stage")
    mock.records.add_slide("TCGA-B2-0000-01Z-00-DX2.svs", b"new")
    mock.records.set_biotab(
        "TCGA-BRCA", biotab(["bcr_patient_barcode", "er_status_by_ihc"], [["TCGA-B2-0000", "Positive"]])
    )
    mock.publish("Data Release 46.0")
    mock.requests.clear()
    new, cohort = pull("er_status", "stage")
    assert new.release == current_release(mock.services) == "Data Release 46.0"
    assert [slide.size for slide in set(new.slides) - set(old.slides)] == [3]
    assert at_asterand(cohort, "er_status")[0] == "positive"
    assert mock.count("/gdc/data/") == 1  # Biotab, but not TCGA-CDR
    assert at_asterand(tcga_cohort(old.sources, [Outcome(name="er_status")]), "er_status")[0] == "negative"


def test_a_damaged_snapshot_is_fetched_again(pull):
    first, _ = pull()
    first.snapshots[1].path.write_text("[]")
    again, _ = pull(refresh=False)
    assert json.loads(again.snapshots[1].path.read_text())


def test_a_manifest_chooses_the_slides(mock, pull, tmp_path):
    names = ["B2-0001-01Z-00-DX1", "B2-0001-11Z-00-DX1", "B2-0001-01A-01-TSA", "NA-0001-01Z-00-DX1"]
    hits = [mock.records.files[mock.records.add_slide(f"TCGA-{name}.svs", b"x")] for name in names]
    lines = [f"{hit['file_id']}\t{hit['file_name']}\t{hit['md5sum']}\t1\treleased\n" for hit in hits]
    (tmp_path / "manifest.txt").write_text("id\tfilename\tmd5\tsize\tstate\n" + "".join(lines))
    _, cohort = pull("er_status", projects=(), manifest=tmp_path / "manifest.txt")
    assert list(cohort.patients["patient"]) == ["TCGA-B2-0001", "TCGA-NA-0001"]
    assert list(cohort.exclusions["reason"]) == ["frozen section", "normal tissue"]


def test_a_maf_replaces_cbioportal(mock, pull, tmp_path):
    calls = [("TP53", "Silent", 0), ("TP53", "Nonsense_Mutation", 1), ("KRAS", "Missense_Mutation", 2)]
    header = "#version 2.4\nHugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n"
    (tmp_path / "a.maf").write_text(header + "".join(f"{g}\t{c}\tTCGA-B2-000{n}-01A\n" for g, c, n in calls))
    _, cohort = pull("TP53", services={"maf": str(tmp_path / "a.maf")})
    assert at_asterand(cohort, "TP53") == ["wild type", "mutated", "wild type"] + ["not sequenced"] * 3
    assert mock.count("/cbioportal") == 0


def test_the_users_own_column_outranks_a_named_outcome(pull, tmp_path):
    (tmp_path / "own.csv").write_text("case,site,stage\nTCGA-B2-0000,left,early\nTCGA-ZZ-0000,right,late\n")
    _, cohort = pull("stage", tables=[tmp_path / "own.csv"])
    assert at_asterand(cohort, "stage") == ["early"] + ["no value"] * 5
    assert len(cohort.patients) == 24


@pytest.mark.parametrize(
    ("outcome", "project", "message"),
    [
        ("TP35", "brca", "'TP35' is neither"),
        ("ancestri", "brca", "Did you mean 'ancestry'"),
        ("stage", "TCGA-BRAC", "Did you mean 'TCGA-BRCA'"),
        ("stage", "TCGA-LUAD", "no TCGA slides in TCGA-LUAD"),
    ],
)
def test_mistakes_are_named(pull, outcome, project, message):
    with pytest.raises(InputError, match=message):
        pull(outcome, projects=[project])


def test_a_larger_sample_holds_the_smaller(pull):
    _, cohort = pull("er_status")
    small, large, other = (sample_per_site(cohort, n, seed) for n, seed in ((2, 0), (4, 0), (2, 1)))
    assert set(small.patients["site"].value_counts()) == {2}
    assert set(small.labels["patient"]) == set(small.patients["patient"]) < set(large.patients["patient"])
    assert set(small.patients["patient"]) != set(other.patients["patient"])
    assert len(small.patients) + len(small.exclusions) == len(cohort.patients)
