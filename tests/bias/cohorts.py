import numpy as np

from benchmarks.cohorts import Design, Truth, simulate
from sitesig.bias.cross_validation import out_of_fold_scores
from sitesig.folds.plan import plan_folds, with_folds


def scored_cohort(best_auroc=0.8, signature=True, prevalence_differs=True, seed=0, **design):
    """Units with folds, both schemes' scores, the classes and the features."""
    design = Design(**{"patients": 240, "sites": 8, **design})
    units, features = simulate(
        design, Truth(best_auroc, signature, prevalence_differs), np.random.default_rng(seed)
    )
    units, classes = with_folds(units, plan_folds(units, 3, seed)), sorted(set(units["label"]))
    scores = {
        scheme: out_of_fold_scores(features, units, units[f"{scheme}_fold"], classes)
        for scheme in ("standard", "preserved")
    }
    return units, scores, classes, features
