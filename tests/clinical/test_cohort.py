import random

import pytest
from pydantic import ValidationError

from sitesig.clinical.cohort import assemble_cohort
from sitesig.clinical.settings import Columns, Outcome
from sitesig.errors import InputError


@pytest.fixture
def assemble(tmp_path):
    def run(*texts, outcomes=(), slide_outcomes=(), **columns):
        paths = [tmp_path / f"t{n}.csv" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return assemble_cohort(
            paths,
            columns=Columns(**columns),
            outcomes=[Outcome.model_validate(one) for one in outcomes],
            slide_outcomes=[Outcome.model_validate(one) for one in slide_outcomes],
        )

    return run


@pytest.fixture
def classes(assemble):
    """Each value's label, or else the reason for none."""

    def run(values, header="y", **definition):
        text = f"patient;site;{header}\n" + "".join(f"p{n:03};A;{value}\n" for n, value in enumerate(values))
        cohort = assemble(text, outcomes=[{"name": "y", **definition}])
        reasons = cohort.exclusions.set_index("patient")["reason"]
        return list(cohort.labels.set_index("patient")["label"].combine_first(reasons).sort_index())

    return run


def test_identifiers_are_text(assemble):
    cohort = assemble("patient,site\n007,01\n7,1\nNA,NA\nx,1E2\n")
    assert cohort.patients.to_numpy().tolist() == [["007", "01"], ["7", "1"], ["NA", "NA"], ["x", "1E2"]]


def test_tables_join_and_everything_left_out_has_a_reason(assemble):
    cohort = assemble(
        "Patient ID,Centre,file,mpp\na,Mayo,a1.svs,0.25\na,mayo ,a2.svs,\n"
        "b,Mayo,b.svs,\nc,,c.svs,\n,X,d.svs,\n",
        "patient,ER status\nA,Positive\nb,NA\nc,Negative\n",
        outcomes=["er_status"],
    )
    assert cohort.patients.to_numpy().tolist() == [["a", "Mayo"], ["b", "Mayo"]]
    assert cohort.slides["mpp"].fillna(0).tolist() == [0.25, 0, 0, 0]
    assert cohort.labels.fillna("").to_numpy().tolist() == [["er_status", "a", "", "Positive"]]
    assert cohort.exclusions.fillna("").to_numpy().tolist() == [
        ["b", "", "er_status", "no value"],
        ["c", "", "", "no site"],
        ["", "d.svs", "", "a row of t0.csv has no patient"],
    ]


def test_barcodes_give_patients_and_sites(assemble):
    slides = "slide\nTCGA-AA-0001-01Z-00-DX1\nTCGA-AG-0001-01Z-00-DX1\nTCGA-05-0001-01Z-00-DX1\n"
    assert list(assemble(slides).patients["site"]) == ["05", "AA", "AG"]
    assert list(assemble(slides, "patient,site\nTCGA-05-0001,5\n").patients["site"]) == ["05", "AA", "AG"]
    codes = "TSS Code,Source Site\nAA,Indivumed\nAG,INDIVUMED \n"
    assert list(assemble(slides, codes).patients["site"]) == ["05", "INDIVUMED", "INDIVUMED"]


def test_slide_outcomes(assemble):
    slides = "patient,site,slide,y\na,A,1,tumour\na,A,2,normal\n"
    cohort = assemble(slides, "patient,z\na,old\n", slide_outcomes=["y", "z"])
    assert list(cohort.labels["label"]) == ["tumour", "normal", "old", "old"]
    with pytest.raises(InputError, match="slide_outcomes"):
        assemble(slides, outcomes=["y"])


@pytest.mark.parametrize(
    ("values", "definition", "expected"),
    [
        (["Positive", "positive ", "Positive", "Neg"], {}, ["Positive"] * 3 + ["Neg"]),
        (["yes", "1", "yes", "no"], {}, ["yes", "yes", "yes", "no"]),
        (["1", "1.0", "2"], {}, ["1", "1", "2"]),
        (["=A1", "I/II", "<b>", "+", "-"], {}, ["=A1", "I/II", "<b>", "+", "-"]),
        (["I", "ii", "III"], {"merge": {"early": ["I", "II"]}}, ["early", "early", "III"]),
        (["a", "b"], {"drop": "B"}, ["a", "class 'b' is left out"]),
        (["a", "b", "c"], {"merge": {"x": ["a", "b"]}, "keep": ["x"]}, ["x", "x", "class 'c' is left out"]),
        (["39,5", "40", "60", "NA"], {"bins": ["40", "60"]}, ["<40", "40 to <60", "≥60", "no value"]),
        (range(12), {}, [name for name in ("<3", "3 to <6", "6 to <9", "≥9") for _ in range(3)]),
        (["1 011", "900"], {"bins": [1000]}, ["≥1000", "<1000"]),
        (["1.234", "3"], {"bins": [2]}, ["<2", "≥2"]),
        ([0, 0, 0, 0, 5], {"bins": "2"}, ["<5"] * 4 + ["≥5"]),
        (["5", ">89"], {"bins": [6], "drop": [">89"]}, ["<6", "class '>89' is left out"]),
        (["", "NA"], {"bins": 4}, ["no value"] * 2),
    ],
)
def test_classes(classes, values, definition, expected):
    assert classes(values, **definition) == expected


def test_survival_at_a_horizon(classes):
    rows = ["10;1:DECEASED", "36;Dead", "37;1", "36;0", "35;alive", "-2;0", ";1"]
    expected = [
        "event",
        "event",
        "event_free",
        "event_free",
        "censored before 36",
        "negative time",
        "no value",
    ]
    survival = {"time": "t", "event": "e", "horizon": "36"}
    assert classes(rows, "t;e", survival=survival) == expected
    with pytest.raises(InputError, match="event_values"):
        classes(["1;1", "1;2"], "t;e", survival=survival)
    assert classes(["40;1", "1;2"], "t;e", survival=survival | {"event_values": [2]}) == [
        "event_free",
        "event",
    ]


def test_follow_ups_count_in_any_order(assemble):
    outcome = {"name": "y", "survival": {"time": "t", "event": "e", "horizon": 36}}
    cohort = assemble("patient,site,t,e\na,A,50,0\na,A,10,0\nb,A,50,1\nb,A,20,1\n", outcomes=[outcome])
    assert list(cohort.labels["label"]) == ["event_free", "event"]


@pytest.mark.parametrize(
    ("values", "definition", "message"),
    [
        ([f"note {n}" for n in range(15)], {}, "15 classes"),
        ([f"note {n % 30}" for n in range(300)], {}, "30 classes"),
        ([*range(20), "about 5"], {}, "should hold numbers, but holds 'about 5'"),
        (["1,234", "900"], {"bins": 2}, "decimals or thousands"),
        (["1.234", "900"], {"bins": 2}, "decimals or thousands"),
        (["1.234", "9,5"], {"bins": 2}, "decimals or thousands"),
        (["mixed", "pure"], {"drop": ["mixd"]}, "Did you mean 'mixed'"),
        (["a"], {"merge": {"x": ["a"], "z": ["a"]}}, "two classes"),
    ],
)
def test_doubtful_outcomes_are_refused(classes, values, definition, message):
    with pytest.raises(InputError, match=message):
        classes(values, **definition)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("patient,site\na,X\na,Y\n", {}, "'a' has more than one site.*'X', 'Y'"),
        ("patient,site,y\na,X,1\na,X,0\n", {"outcomes": ["y"]}, "'a' has more than one value of 'y'"),
        ("patient,site,slide\na,X,s\nb,X,s\n", {}, "'s' has more than one patient"),
        ("patient,hospital\na,X\n", {"site": "hospitl"}, "Did you mean 'hospital'"),
        ("patient,site,stage\na,X,I\n", {"outcomes": ["stge"]}, "Did you mean 'stage'"),
        ("patient,y\na,1\n", {}, "has a site"),
        ("name,site\na,X\n", {}, "no patient column"),
        ("patient,site,y\na,X,1\n", {"slide_outcomes": ["y"]}, "no slides are named"),
    ],
)
def test_conflicts_and_absences_are_named(assemble, text, options, message):
    with pytest.raises(InputError, match=message):
        assemble(text, **options)


@pytest.mark.parametrize(
    "definition", [{"bins": 1}, {"bins": 65}, {"bins": [3, 2]}, {"keep": "a", "drop": "b"}, {"colum": "x"}]
)
def test_bad_definitions_are_refused(definition):
    with pytest.raises(ValidationError):
        Outcome(name="y", **definition)


@pytest.mark.parametrize("seed", range(5))
def test_row_order_changes_nothing_and_everyone_is_accounted_for(assemble, seed):
    rng = random.Random(seed)
    sites, labels = ["A", "a", "B", ""], ["x", "X", "y", "", "NA"]
    rows = [f"p{n},{rng.choice(sites)},s{n},{rng.choice(labels)},{rng.random()}\n" for n in range(60)]
    first, second = (
        assemble("patient,site,slide,y,z\n" + "".join(rng.sample(rows, 60)), outcomes=["y", "z"])
        for _ in range(2)
    )
    assert all(frame.equals(vars(second)[name]) for name, frame in vars(first).items())
    excluded = first.exclusions["outcome"].fillna("y").eq("y").sum()
    assert first.labels["outcome"].eq("y").sum() + excluded == 60
