import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

from benchmarks.verdicts import simulated_calls
from sitesig.bias import signal
from sitesig.bias.cross_validation import out_of_fold_scores
from sitesig.bias.evidence import assess_outcome
from sitesig.bias.results import OutcomeEvidence
from sitesig.bias.verdicts import decide_verdicts
from sitesig.errors import InputError
from tests.bias.cohorts import scored_cohort


def verdict_of(evidence):
    return decide_verdicts([evidence])[0]


@pytest.mark.parametrize("design", [{}, {"classes": 3}, {"most_slides": 3}])
@pytest.mark.parametrize(
    ("planted", "best_auroc", "prevalence_differs"),
    [
        ("robust", 0.99, False),
        ("inflated", 0.8, True),
        ("site_driven", 0.5, True),
        ("undetectable", 0.5, False),
    ],
)
def test_planted_verdicts(planted, best_auroc, prevalence_differs, design):
    # Any one cohort may be among the 5% that a test gets wrong.
    verdicts = []
    for seed in range(3):
        *scored, features = scored_cohort(best_auroc, True, prevalence_differs, seed, patients=480, **design)
        verdicts.append(verdict_of(assess_outcome(*scored, features=features)).verdict)
    assert verdicts.count(planted) >= 2


@pytest.mark.parametrize(("kind", "call"), [("site only", "signal"), ("signal", "inflation")])
def test_false_calls_are_rare(kind, call):
    # At a true rate of 5%, more than 8 of 60 has a chance of 0.3%. The benchmark holds the tighter bar.
    assert sum(simulated_calls("150 patients", kind, seed).get(call, False) for seed in range(60)) <= 8


def test_figures_equal_independent_ones_and_survive_json():
    units, scores, classes, features = scored_cohort(prevalence_differs=False)
    evidence = assess_outcome(units, scores, classes, features=features)
    positive = units["label"] == "1"
    for scheme, values in scores.items():
        folds = units.groupby(f"{scheme}_fold").indices.values()
        expected = np.mean([roc_auc_score(positive[rows], values[rows, 1]) for rows in folds])
        low, value, high = (getattr(evidence, f"auroc_{scheme}{end}") for end in ("_low", "", "_high"))
        assert value == pytest.approx(expected)
        assert low < value < high
    site_only = []
    for rows in units.groupby("standard_fold").indices.values():
        prevalence = positive.drop(rows).groupby(units["site"]).mean()
        site_only.append(roc_auc_score(positive[rows], units["site"][rows].map(prevalence)))
    assert evidence.auroc_site_only == pytest.approx(np.mean(site_only))
    pearson = chi2_contingency(pd.crosstab(units["site"], positive)).pvalue
    assert evidence.p_outcome_by_site == pytest.approx(pearson, rel=0.5)
    assert OutcomeEvidence(**json.loads(json.dumps(asdict(evidence), allow_nan=False))) == evidence


@pytest.mark.parametrize("correction", ["none", "combat", "remove_site_directions", "site_balanced"])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_permutation_is_the_refit_of_the_real_heads(monkeypatch, correction, classes):
    units, scores, names, features = scored_cohort(patients=120, classes=classes)
    order = units["patient"].argsort().to_numpy()
    units, features = units.iloc[order].reset_index(drop=True), features[order]
    shuffles, nulls = [], []
    real_shuffles = signal.label_shuffles
    monkeypatch.setattr(
        signal, "label_shuffles", lambda *args: shuffles.append(real_shuffles(*args)) or shuffles[0]
    )
    monkeypatch.setattr(signal, "sequential_p", lambda _, null_batch: nulls.append(null_batch()) or 1.0)
    assess_outcome(
        units, {"preserved": scores["preserved"][order]}, names, features=features, correction=correction
    )

    for shuffle, statistic in zip(shuffles[0][:3], nulls[0], strict=False):
        permuted = units.assign(label=units["label"].to_numpy()[shuffle])
        refitted = out_of_fold_scores(
            features, permuted, units["preserved_fold"], names, correction=correction
        )
        by_site = pd.DataFrame(refitted).groupby(units["site"])
        ranks = by_site.rank() / (by_site.transform("count") + 1) - 0.5
        own_class = ranks.to_numpy()[np.arange(len(units)), permuted["label"].astype(int)]
        assert statistic == pytest.approx(own_class.sum() / (2 if classes == 2 else 1))


@pytest.mark.parametrize("most_slides", [1, 3])
def test_names_of_classes_and_order_of_rows_do_not_matter(most_slides):
    units, scores, classes, features = scored_cohort(0.6, most_slides=most_slides)
    order = np.random.default_rng(0).permutation(len(units))
    renamed = units.assign(label=units["label"].map({"0": "yes", "1": "no"})).iloc[order]
    moved = {scheme: values[order, ::-1] for scheme, values in scores.items()}
    assert assess_outcome(renamed, moved, ["no", "yes"], features=features[order]) == assess_outcome(
        units, scores, classes, features=features
    )


def test_one_scheme_says_what_it_cannot_show():
    units, scores, classes, _ = scored_cohort(0.97)
    bare = units[["patient", "site", "label"]]
    preserved = assess_outcome(
        bare.assign(preserved_fold=units["preserved_fold"]), {"preserved": scores["preserved"]}, classes
    )
    assert verdict_of(preserved).verdict == "unresolved"
    assert "inflation cannot be measured" in verdict_of(preserved).reason
    standard = assess_outcome(bare.assign(standard_fold=1), {"standard": scores["standard"]}, classes)
    assert standard.p_signal < 0.001
    assert "unseen site cannot be shown" in verdict_of(standard).reason


def test_reversed_scores_are_not_flipped():
    units, scores, classes, _ = scored_cohort(0.97)
    evidence = assess_outcome(units, {scheme: 1 - values for scheme, values in scores.items()}, classes)
    assert evidence.auroc_preserved == pytest.approx(
        1 - assess_outcome(units, scores, classes).auroc_preserved
    )
    assert evidence.p_signal > 0.99


def test_tied_scores_show_nothing_even_if_identifiers_follow_the_label():
    units, scores, classes, features = scored_cohort()
    units["patient"] = units["label"] + units["patient"]
    flat = {scheme: np.full_like(values, 0.5) for scheme, values in scores.items()}
    for given in (None, np.ones_like(features)):
        evidence = assess_outcome(units, flat, classes, features=given)
        assert (evidence.auroc_within_site, evidence.p_signal, evidence.p_inflation) == (0.5, 1, 1)


def test_perfect_scores_still_have_an_interval():
    units, scores, classes, _ = scored_cohort()
    perfect = (units["label"].to_numpy()[:, None] == classes).astype(float)
    evidence = assess_outcome(units, dict.fromkeys(scores, perfect), classes)
    assert 0.9 < evidence.auroc_preserved_low < evidence.auroc_preserved_high == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kept", "assessable"),
    [
        ("preserved_fold != 2", True),
        ("preserved_fold != 2 or label == '0'", True),
        ("preserved_fold == 2", True),
        ("label == '0'", False),
        ("site == '0'", False),
        ("label == '0' or site == '0'", False),
        ("(label == '0') == (site < '3')", False),
        ("site == 'none'", False),
    ],
)
def test_patients_who_dropped_out(kept, assessable):
    units, scores, classes, features = scored_cohort(0.97)
    rows = units.query(kept).index
    left = {scheme: values[rows] for scheme, values in scores.items()}
    evidence = assess_outcome(units.loc[rows], left, classes, features=features[rows])
    assert evidence.n == len(rows)
    assert (verdict_of(evidence).verdict != "not_assessable") == assessable
    assert (evidence.p_signal < 0.05) == assessable


def test_a_class_confined_to_one_site_is_left_out_of_scoring():
    units, scores, classes, _ = scored_cohort()
    units.loc[units.query("site == '0'").index[:5], "label"] = "rare"
    noise = np.random.default_rng(0).random((len(units), 1))
    first, second = (
        assess_outcome(
            units, {name: np.hstack([values, extra]) for name, values in scores.items()}, [*classes, "rare"]
        )
        for extra in (noise, -noise)
    )
    assert first == second


def test_bad_scores_are_refused():
    units, scores, classes, _ = scored_cohort(most_slides=2)
    with pytest.raises(InputError, match="finite number"):
        assess_outcome(units, {"standard": scores["standard"] * np.nan}, classes)
    with pytest.raises(InputError, match="class '1'"):
        assess_outcome(units, scores, ["0", "2"])
    with pytest.raises(InputError, match="two standard folds"):
        assess_outcome(units.assign(standard_fold=units.index % 3), scores, classes)
