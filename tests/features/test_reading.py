import h5py
import numpy as np
import pandas as pd
import pytest

from sitesig.clinical.settings import Columns
from sitesig.errors import InputError
from sitesig.features import frames
from sitesig.features.reading import read_features

VALUES = np.random.default_rng(0).normal(size=(4, 20)).round(4).astype(np.float32)
PATIENTS = ["007", "7", "1E2", "NA"]
TABLE = {"clinical.csv": pd.DataFrame({"patient": PATIENTS, "age": ["50"] * 4})}


def frame():
    return pd.DataFrame(VALUES).add_prefix("f").assign(patient=PATIENTS)


def read(path, **options):
    return read_features(path, TABLE, Columns(), **options)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("f.csv", lambda path: frame().to_csv(path)),
        ("f.csv", lambda path: frame().to_csv(path, index=False, sep=";", decimal=",")),
        ("f.xlsx", lambda path: frame().to_excel(path, index=False)),
        ("f.parquet", lambda path: frame().set_index("patient").to_parquet(path)),
        ("f.npz", lambda path: np.savez(path, features=VALUES, patients=PATIENTS)),
        ("f.npy", lambda path: np.save(path, VALUES)),
    ],
)
def test_every_format_gives_the_same_features(tmp_path, name, save):
    save(tmp_path / name)
    found = read(tmp_path / name)
    assert found.rows.patient.tolist() == PATIENTS
    np.testing.assert_allclose(found.values, VALUES, atol=1e-6)


def test_the_path_for_large_files_keeps_identifiers_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "_LARGE_TEXT_BYTES", 0)
    frame().to_csv(tmp_path / "f.csv", index=False)
    found = read(tmp_path / "f.csv")
    assert found.rows.patient.tolist() == PATIENTS
    np.testing.assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize("dataset", ["features", "feats"])
def test_a_folder_gives_each_slides_mean(tmp_path, dataset):
    for name, tiles in {"a.1": VALUES.astype(np.float16), "b": VALUES[0]}.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file[dataset], file["coords"] = tiles, np.zeros((4, 2))
    found = read(tmp_path)
    assert found.rows[["slide", "tiles"]].to_numpy().tolist() == [["a.1", 4], ["b", 1]]
    np.testing.assert_allclose(found.values, [VALUES.mean(axis=0), VALUES[0]], atol=1e-3)


def test_identifiers_and_outcomes_are_not_features_even_without_a_series(tmp_path):
    names = ["area", "nuclear density", "er", "ER_code", "os_time", "age", "slide_id", "Label"]
    pd.DataFrame(VALUES[:, :8], columns=names).assign(patient=PATIENTS).to_csv(tmp_path / "f.csv")
    columns = read(tmp_path / "f.csv", named=["er"]).columns
    assert [name for name, why in columns.items() if why is None] == ["area", "nuclear density"]
    chosen = read(tmp_path / "f.csv", named=["er"], patterns=["e*", "age"]).columns
    assert [name for name, why in chosen.items() if why is None] == ["age"]


@pytest.mark.parametrize("features", [["area", "roundness"], [f"f_{n}" for n in range(10)]])
def test_codes_never_leak_whatever_their_name(tmp_path, features):
    codes = ["labels", "gt", "ERpos", "MRN", "batch"]
    table = pd.DataFrame(VALUES[:, : len(features)], columns=features).assign(patient=PATIENTS)
    table.assign(**dict.fromkeys(codes, (0, 1, 1, 0))).to_csv(tmp_path / "f.csv", index=False)
    assert [name for name, why in read(tmp_path / "f.csv").columns.items() if why is None] == features


def test_many_statuses_are_not_a_series_of_features(tmp_path):
    statuses = {f"{letter}_status": (0, 1, 1, 0) for letter in "abcdefghijklmnopq"}
    frame().assign(**statuses).to_csv(tmp_path / "f.csv", index=False)
    np.testing.assert_allclose(read(tmp_path / "f.csv").values, VALUES, atol=1e-6)


@pytest.mark.parametrize("name", ["luad.hifs.csv", "lusc.hifs.csv"])
def test_the_outcomes_after_pathais_features_do_not_leak(real_data, name):
    path = real_data / "clinical/features" / name
    found = read(path)
    assert [name for name, why in found.columns.items() if why is None] == list(pd.read_csv(path, nrows=0))[
        2:609
    ]
    assert found.rows.patient.str.startswith("TCGA-").all()


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("f.npy", lambda path: np.save(path, VALUES[:3]), "each of the 4 rows"),
        ("f.npy", lambda path: np.save(path, np.array([{}])), "cannot be read"),
        ("f.csv", lambda path: frame().assign(f3=["1.5", "2", "failed", "3"]).to_csv(path), "'failed'"),
        ("f.npz", lambda path: np.savez(path, x=VALUES, patient=PATIENTS[:3]), "with 4 names"),
        ("f.parquet", lambda path: path.write_text("junk"), "cannot be read"),
        ("f.csv", lambda path: frame().drop(columns="patient").to_csv(path), "`patient` or `slide`"),
    ],
)
def test_unusable_features_are_refused_by_name(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)
