import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.preprocessing import StandardScaler

from sitesig.errors import InputError
from sitesig.models.heads import RidgeHead, fit_head


def training_set(rows=60, columns=10, seed=0):
    rng = np.random.default_rng(seed)
    code = np.arange(rows) % 3
    features = (rng.normal(size=(rows, columns)) + 0.4 * rng.normal(size=(3, columns))[code]) * rng.random(
        columns
    )
    return features, np.array(["I", "II", "III"])[code], np.arange(rows).astype(str)


@pytest.mark.parametrize("columns", [10, 200])
def test_equals_scikit_learn_at_the_most_likely_penalty(columns):
    features, labels, patients = training_set(columns=columns)
    scaler = StandardScaler().fit(features)
    rows, targets = scaler.transform(features), (labels[:, None] == ["I", "II", "III"]).astype(float)
    contrasts = np.linalg.svd(np.ones((60, 1)))[0][:, 1:]

    def log_likelihood(penalty):
        shape, centred = contrasts.T @ rows @ rows.T @ contrasts / penalty + np.eye(59), contrasts.T @ targets
        scale = np.trace(centred.T @ np.linalg.solve(shape, centred)) / centred.size
        return multivariate_normal(cov=scale * shape).logpdf(centred.T).sum()

    penalty = max(np.logspace(-2, 2, 13) * columns, key=log_likelihood)
    unseen = features[::-1] * 0.9
    expected = ReferenceRidge(penalty).fit(rows, targets).predict(scaler.transform(unseen))
    np.testing.assert_allclose(fit_head(features, labels, patients).predict(unseen), expected, atol=1e-8)


def test_a_patient_counts_once():
    features, labels, patients = training_set()
    rows = np.r_[np.arange(60), np.zeros(40, int)]
    head = fit_head(np.ones_like(features)[rows], labels[rows], patients[rows])
    np.testing.assert_allclose(head.predict(features), 1 / 3)


def test_constant_missing_and_wild_values_give_bounded_scores():
    features, labels, patients = training_set()
    features[:, 0], features[:, 1], features[::5, 2] = 0.1, np.nan, np.nan
    unseen = features.copy()
    unseen[:, [0, 1, 3]] = 1e12
    scores = fit_head(features, labels, patients).predict(unseen)
    assert np.abs(scores).max() < 3
    np.testing.assert_allclose(scores.sum(axis=1), 1)


def test_a_checkpoint_round_trips_and_ignores_row_order(tmp_path):
    features, labels, patients = training_set()
    order = np.random.default_rng(0).permutation(60)
    head = fit_head(features, labels, patients)
    head.save(tmp_path / "first.tmp")
    fit_head(features[order], labels[order], patients[order]).save(tmp_path / "second.tmp")
    assert (tmp_path / "first.tmp").read_bytes() == (tmp_path / "second.tmp").read_bytes()
    loaded = RidgeHead.load(tmp_path / "first.tmp")
    assert loaded.classes == ("I", "II", "III")
    np.testing.assert_array_equal(loaded.predict(features), head.predict(features))


def test_mismatched_rows_are_refused():
    features, labels, patients = training_set()
    with pytest.raises(InputError, match="59 labels"):
        fit_head(features, labels[1:], patients)
