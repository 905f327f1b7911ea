"""format-1.tar.xz is a small generated study as the first release left it. It is never written again."""

import tarfile
from pathlib import Path

import pandas as pd

import sitesig
from tests.studies import run, sql


def test_a_format_1_lake_opens_verifies_and_runs_on(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    query = "SELECT outcome, n, auroc_standard, auroc_preserved, verdict FROM outcome_bias"
    stored = sql(tmp_path, query)
    assert stored.n.tolist() == [48]
    assert sitesig.verify(tmp_path).failures == []
    assert run(tmp_path).reused > 10
    pd.testing.assert_frame_equal(sql(tmp_path, query), stored)
