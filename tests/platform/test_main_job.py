"""The whole product with the default encoder, on real TCGA pixels."""

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.studies import edit_study, run, sql


@pytest.fixture(scope="module")
def nucls(real_data, tmp_path_factory):
    folder, path = real_data / "images/nucls_brca", tmp_path_factory.mktemp("nucls") / "study.yaml"
    cohort = {
        "tables": [str(folder / "index.csv")],
        "columns": {"slide": "file"},
        "slides": str(folder),
        "mpp": 0.2,
        "slide_outcomes": [{"name": "tumour", "column": "label", "drop": ["mixed"]}],
    }
    settings = {
        "tiles": {"px": 224, "um": 48},
        "min_site_size": 14,
        "conditions": ["none"],
        "corrections": [],
        "mosaics": [],
    }
    path.write_text(yaml.safe_dump({"cohorts": {"nucls": cohort}, **settings}))
    run(path)
    return path


def test_real_fields_give_tiles_and_reveal_their_site(nucls):
    slides, site = sql(nucls, "FROM slides"), sql(nucls, "FROM site_prediction").iloc[0]
    assert len(slides) == 412
    assert (slides.tiles > 0).mean() >= 0.95
    assert site.auroc >= 0.70
    assert site.ci_low > 0.5


def test_real_tumour_is_detected_at_unseen_sites(nucls):
    assert sql(nucls, "FROM outcome_bias").auroc_preserved[0] >= 0.85


def test_real_colours_differ_by_site_as_they_do_over_whole_fields(nucls):
    means = sql(nucls, "FROM image_heterogeneity WHERE statistic LIKE '%_mean'").set_index("statistic")
    assert means.f.to_dict() == pytest.approx(
        {"red_mean": 4.937, "green_mean": 4.674, "blue_mean": 5.409}, rel=0.05
    )
    assert (means.q_value < 0.001).all()


def test_shuffled_sites_cannot_be_predicted(nucls, real_data):
    table = pd.read_csv(real_data / "images/nucls_brca/index.csv")
    sites = table.groupby("patient").site.first()
    sites[:] = np.random.default_rng(0).permutation(sites.to_numpy())
    table.assign(site=table.patient.map(sites)).to_csv(nucls.parent / "shuffled.csv", index=False)
    shuffled = nucls.with_name("shuffled.yaml")
    shuffled.write_text(nucls.read_text())
    cohort = yaml.safe_load(nucls.read_text())["cohorts"]["nucls"] | {"tables": ["shuffled.csv"]}
    edit_study(shuffled, cohorts={"shuffled": cohort})
    run(shuffled)
    site = sql(shuffled, "FROM site_prediction").iloc[0]
    assert site.ci_low < 0.5 < site.ci_high
