import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from sitesig.report import outcome_figures


@pytest.mark.parametrize(
    ("height", "area"),
    [(outcome_figures._sensitivity, roc_auc_score), (outcome_figures._precision, average_precision_score)],
)
def test_the_area_under_a_drawn_curve_is_scikit_learns(height, area):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.3
    rows = pd.DataFrame(
        {"is_class": truth, "score": (truth + rng.normal(size=3000)).round(1), "fold": np.arange(3000) % 3}
    )
    expected = np.mean([area(fold.is_class, fold.score) for _, fold in rows.groupby("fold")])
    curve = outcome_figures._mean_curve(rows.assign(**{"class": "yes"}), height)
    assert np.trapezoid(curve, dx=0.01) == pytest.approx(expected, abs=0.01)
