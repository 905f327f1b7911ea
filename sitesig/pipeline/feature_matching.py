"""Deciding whose each row of the user's features is."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from sitesig.clinical.values import text_key
from sitesig.errors import InputError
from sitesig.pipeline.slide_matching import guess_patients, match_slides
from sitesig.slides.files import slide_name

_NOT_IN_TABLE = "no row of the clinical table with a site is for these features"
_NO_FEATURES = "the table names it, but the features do not"
_FEATURE_SUFFIXES = (".h5", ".hdf5", ".npy", ".pt")


def match_features(rows: pd.DataFrame, listed: pd.DataFrame, patients: Sequence[str]) -> pd.DataFrame:
    """As `match_slides`, for `rows` of slide, patient (which may be missing) and tiles."""
    rows = rows.sort_values("tiles").drop_duplicates("slide").sort_values("slide")
    bare = rows["slide"].map(_without_extension)
    bare_listed = listed.assign(slide=listed["slide"].map(_without_extension))
    in_table = match_slides(list(bare.unique()), bare_listed, []).dropna(subset="listed_as")
    in_table["listed_as"] = in_table["listed_as"].map(
        dict(zip(bare_listed["slide"], listed["slide"], strict=True))
    )
    by_name = in_table.dropna(subset="file").set_index("file")

    stated = (
        rows["patient"].map(text_key, na_action="ignore").map({text_key(name): name for name in patients})
    )
    owner = bare.map(by_name["patient"]).astype("str")
    _refuse_contradictions(rows, owner)
    # A table that names some of these slides has chosen among them. One that names none only names patients.
    if by_name.empty:
        owner = bare.map(guess_patients(list(bare), patients)).astype("str")
    matched = rows.assign(
        patient=stated.astype("str").where(rows["patient"].notna(), owner),
        listed_as=bare.map(by_name["listed_as"]),
    )
    if matched["patient"].isna().all():
        theirs = rows["patient"].fillna(rows["slide"]).iloc[0]
        slide = f" and the slide '{listed['slide'].iloc[0]}'" if len(listed) else ""
        raise InputError(
            f"No row of the features is a patient's: they have '{theirs}', and the table has the patient "
            f"'{patients[0]}'{slide}. Give both the same patient or slide names."
        )
    _refuse_namesakes(matched.assign(name=bare.map(lambda name: PurePosixPath(name).name)))
    reasons = pd.Series(None, matched.index, "str").mask(matched["tiles"] == 0, "its file holds no tiles")
    matched["excluded_reason"] = reasons.mask(matched["patient"].isna(), _NOT_IN_TABLE)
    absent = in_table[in_table["file"].isna() & (not by_name.empty)].assign(excluded_reason=_NO_FEATURES)
    return pd.concat([matched, absent.assign(slide=absent["listed_as"])]).assign(source=None, mpp=None)


def _refuse_contradictions(rows: pd.DataFrame, owner: pd.Series) -> None:
    for row in rows.assign(owner=owner).dropna(subset=["patient", "owner"]).itertuples():
        if text_key(row.patient) != text_key(row.owner):
            raise InputError(
                f"The features give the slide '{row.slide}' to patient '{row.patient}', but the table "
                f"to '{row.owner}'. Correct one of them."
            )


def _refuse_namesakes(rows: pd.DataFrame) -> None:
    twice = rows[rows["patient"].notna() & rows.duplicated(["patient", "name"], keep=False)].sort_values(
        "name"
    )
    if len(twice):
        first, second = twice["slide"].iloc[:2]
        raise InputError(
            f"The features have both {first} and {second}. Give the folder of one encoder alone."
        )


def _without_extension(name: str) -> str:
    path = PurePosixPath(name.replace("\\", "/"))
    stem = path.stem if path.suffix.lower() in _FEATURE_SUFFIXES else path.name
    return (path.parent / slide_name(stem)).as_posix()
