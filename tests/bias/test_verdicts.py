from math import isnan

import pytest

from sitesig.bias.results import OutcomeEvidence
from sitesig.bias.verdicts import decide_verdicts


def evidence(p_signal, p_inflation, inflation_high=0.2):
    return OutcomeEvidence(
        n=100,
        auroc_standard=0.8,
        auroc_preserved=0.7,
        auroc_within_site=0.7,
        auroc_within_site_high=0.78,
        inflation_high=inflation_high,
        p_signal=p_signal,
        p_inflation=p_inflation,
    )


@pytest.mark.parametrize(
    ("given", "verdict", "words"),
    [
        (evidence(0.001, 0.5, 0.049), "robust", "less than 0.05"),
        (evidence(0.001, 0.5, 0.06), "unresolved", "as much as 0.06"),
        (evidence(0.001, 0.001), "inflated", "0.80 overstates"),
        (evidence(0.5, 0.001), "site_driven", "up to 0.78"),
        (evidence(0.5, 0.5, 0.01), "undetectable", "up to 0.78"),
        (OutcomeEvidence.not_assessable(9, "One site."), "not_assessable", "One site."),
    ],
)
def test_the_six_verdicts(given, verdict, words):
    [decided] = decide_verdicts([given])
    assert decided.verdict == verdict
    assert words in decided.reason


def test_the_false_discovery_rate_is_over_assessable_outcomes():
    weak, empty = evidence(0.04, 1), OutcomeEvidence.not_assessable(0, "Nobody.")
    alone, unassessed = decide_verdicts([weak, empty])
    assert (alone.verdict, alone.q_signal) == ("unresolved", 0.04)
    assert isnan(unassessed.q_signal)
    among_others = decide_verdicts([weak, evidence(0.9, 1)])[0]
    assert (among_others.verdict, among_others.q_signal) == ("undetectable", 0.08)
