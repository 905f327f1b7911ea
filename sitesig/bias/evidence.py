"""Everything that one outcome's out-of-fold scores say about signal and inflation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sitesig.bias import calibration, inflation, paper_tests, signal
from sitesig.bias.auroc import Estimate
from sitesig.bias.corrections import Correction
from sitesig.bias.results import SCHEMES, OutcomeEvidence
from sitesig.bias.units import Scheme, Units, codes, scored_classes
from sitesig.errors import InputError
from sitesig.folds.standard import label_counts, standard_folds


def assess_outcome(
    units: pd.DataFrame,
    scores: Mapping[str, np.ndarray],
    classes: Sequence[str],
    *,
    features: np.ndarray | None = None,
    correction: Correction = "none",
    seed: int = 0,
    tests: bool = True,
) -> OutcomeEvidence:
    """Assess one outcome under one condition.

    `units` has a row per patient or slide: `patient`, `site`, `label`, and `standard_fold` or
    `preserved_fold` for each scheme in `scores`. Scores are (N, C), with columns ordered as `classes`.
    If they came from ridge heads, pass those heads' `features` (N, D) and `correction`: the test of signal
    then refits them, which makes it exact and more powerful. Without `tests` it gives only the estimates.
    """
    _check(units, scores, classes, features)
    if units["label"].nunique() < 2:
        return OutcomeEvidence.not_assessable(len(units), "Fewer than two classes have any scored patient.")
    if units["site"].nunique() < 2:
        return OutcomeEvidence.not_assessable(len(units), "All the scored patients come from one site.")
    order, coded, schemes = _encode(units, scores, classes)
    if len(coded.scored) < 2:
        reason = "Too few folds or sites hold two of the classes for the scores to be compared."
        return OutcomeEvidence.not_assessable(len(units), reason)

    standard, preserved = schemes.get("standard"), schemes.get("preserved")
    strictest, loosest = schemes[max(schemes, key=SCHEMES.index)], schemes[min(schemes, key=SCHEMES.index)]
    estimates = {name: Estimate.across_sites(coded, scheme) for name, scheme in schemes.items()}
    within_site = Estimate.within_sites(coded, strictest)
    found: dict[str, Any] = _accuracy(coded, schemes, {**estimates, "within_site": within_site})
    if standard and not np.isnan(within_site.value):
        excess = estimates["standard"].excess_over(within_site)
        found["inflation"], found["inflation_low"], found["inflation_high"] = excess
    if not tests:
        return OutcomeEvidence(len(units), **found)

    # A stream for each test, so that adding one scheme's scores leaves the other's results unchanged.
    signal_rng, outcome_rng, scores_rng, paper_rng = np.random.default_rng(seed).spawn(4)
    found |= {
        **_paper_tests(coded, schemes, paper_rng),
        "auroc_site_only": inflation.site_only_auroc(coded, _site_only_folds(units.iloc[order], seed)),
        "p_outcome_by_site": inflation.outcome_by_site_p(coded, outcome_rng),
        "p_scores_by_site": inflation.scores_by_site_p(coded, loosest, scores_rng),
    }
    if np.isnan(within_site.value):
        reason = (
            "No site has scored patients of two classes in one fold, so outcome cannot be told from site."
        )
        return OutcomeEvidence(len(units), **found, reason=reason)

    if features is not None and preserved and preserved.fold.any():
        found["signal_test"] = "refitted"
        found["p_signal"] = signal.refitted_signal_p(
            coded, preserved.fold, features[order], correction, signal_rng
        )
    else:
        found["signal_test"] = "fixed_scores"
        found["p_signal"] = signal.fixed_scores_signal_p(coded, strictest, signal_rng)
    if standard:
        auroc = estimates["standard"].value
        found["p_inflation"] = inflation.inflation_p(coded, standard, auroc, found["p_outcome_by_site"])
    return OutcomeEvidence(len(units), **found)


def _check(
    units: pd.DataFrame, scores: Mapping[str, np.ndarray], classes: Sequence[str], features: np.ndarray | None
) -> None:
    if not scores or not set(scores) <= set(SCHEMES):
        raise InputError(f"Give scores for 'standard', 'preserved' or both, not {sorted(scores)}.")
    if unknown := set(units["label"].unique()) - set(classes):
        raise InputError(f"There are no scores for the class '{min(map(str, unknown))}'.")
    if features is not None and len(features) != len(units):
        raise InputError(f"There are {len(features)} rows of features for {len(units)} labelled rows.")
    for name, values in scores.items():
        if np.shape(values) != (len(units), len(classes)) or not np.isfinite(values).all():
            raise InputError(f"The {name} scores must hold a finite number for every row and class.")
        if f"{name}_fold" not in units or units[f"{name}_fold"].isna().any():
            raise InputError(f"The {name} scores need the fold of every row, in the column '{name}_fold'.")
        if units["patient"].is_unique:
            continue
        placed = units[["patient", "site", f"{name}_fold"]].drop_duplicates()["patient"]
        if placed.duplicated().any():
            raise InputError(
                f"Patient '{placed[placed.duplicated()].iloc[0]}' is in two sites or two {name} folds. "
                "Keep each patient's rows together."
            )


def _encode(
    units: pd.DataFrame, scores: Mapping[str, np.ndarray], classes: Sequence[str]
) -> tuple[np.ndarray, Units, dict[str, Scheme]]:
    """The order in which rows are taken, and the rows and their scores in that order."""
    present = label_counts(units).columns
    label, patient = present.get_indexer(units["label"]), codes(units["patient"])
    columns = pd.Index(classes).get_indexer(present)
    given = {name: np.asarray(scores[name], dtype=float)[:, columns] for name in SCHEMES if name in scores}
    order = np.lexsort((*(values[:, 0] for values in given.values()), label, patient))
    is_class = label[order, None] == np.arange(len(present))
    site = codes(units["site"])[order]
    folds = {name: codes(units[f"{name}_fold"])[order] for name in given}
    scored = scored_classes(is_class, site, folds.get("preserved"))
    schemes = {name: Scheme(folds[name], values[order][:, scored]) for name, values in given.items()}
    return order, Units(patient[order], site, is_class, scored), schemes


def _site_only_folds(units: pd.DataFrame, seed: int) -> np.ndarray:
    """The standard folds or, where a user's scores came without them, folds of the same kind."""
    if "standard_fold" in units and units["standard_fold"].nunique() > 1:
        return codes(units["standard_fold"])
    return codes(units["patient"].map(standard_folds(units, 3, seed)))


def _accuracy(units: Units, schemes: dict[str, Scheme], estimates: dict[str, Estimate]) -> dict[str, float]:
    fewest_patients = int(np.count_nonzero(units.patient_means(units.positive), axis=0).min())
    found = {}
    for name, estimate in estimates.items():
        found[f"auroc_{name}"] = estimate.value
        if not np.isnan(estimate.value):
            found[f"auroc_{name}_low"], found[f"auroc_{name}_high"] = estimate.interval(fewest_patients)
    # Of two classes, precision is that of the rarer, which comes first.
    sought = slice(1 if units.is_class.shape[1] == 2 else None)
    found["average_precision_chance"] = float(units.positive[:, sought].mean())
    for name, scheme in schemes.items():
        found[f"average_precision_{name}"] = calibration.average_precision(
            scheme.scores[:, sought], units.positive[:, sought], scheme.fold
        )
        found[f"brier_{name}"] = calibration.brier_score(scheme.scores, units.positive)
        found[f"calibration_error_{name}"] = calibration.calibration_error(scheme.scores, units.positive)
    return found


def _paper_tests(units: Units, schemes: dict[str, Scheme], rng: np.random.Generator) -> dict[str, float]:
    streams = dict(zip(SCHEMES, rng.spawn(2), strict=True))
    aurocs = {
        name: paper_tests.bootstrapped_fold_aurocs(units, scheme, streams[name])
        for name, scheme in schemes.items()
    }
    found = {f"p_paper_{name}": paper_tests.above_chance_p(by_fold) for name, by_fold in aurocs.items()}
    if len(aurocs) == 2:
        found["p_paper_drop"] = paper_tests.drop_p(aurocs["standard"], aurocs["preserved"])
    return found
