"""Which slides take part in the experiments, whose they are, and their labels."""

import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.tables.clinical import LABELS
from sitesig.lake.tables.slides import SLIDE_MANIFEST
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import NO_OUTLINE

_MEANS_CANCER = {"1", "yes", "true", "positive", "cancer", "tumour", "tumor", "malignant"}


def list_slides(scope: Scope) -> pd.DataFrame:
    """The slide manifests of all roles, with `cohort`, `role`, `cancer` and `fallback_mpp`."""
    detection, parts = detection_of(scope), dict[str, pd.DataFrame]()
    original_of = {rescan: original for original, rescan in detection.rescans.items()}
    label_is_cancer = _meaning_of_labels(scope)
    for cohort, role in detection.role_of.items():
        slides = scope.frame(SLIDE_MANIFEST, cohort).astype({"excluded_reason": object})
        # A slide without annotations gives no patch, but it can still be scored.
        slides.loc[slides["excluded_reason"] == NO_OUTLINE, "excluded_reason"] = None
        if role == "rescan":
            slides = _paired(slides, parts[original_of[cohort]], cohort, original_of[cohort])
        else:
            slides["cancer"] = slides["slide"].map(_labels(scope, cohort, label_is_cancer)).astype(object)
        parts[cohort] = slides.assign(
            cohort=cohort, role=role, fallback_mpp=scope.settings.cohorts[cohort].mpp
        )
    slides = pd.concat(parts.values(), ignore_index=True)
    _keep_sets_apart(slides, slides["cohort"].replace(original_of))
    return slides


def _paired(rescans: pd.DataFrame, originals: pd.DataFrame, cohort: str, original: str) -> pd.DataFrame:
    """Each rescan with the patient and label of the slide of its name."""
    named = originals.dropna(subset="patient").drop_duplicates("slide")
    slides = rescans.drop(columns="patient").merge(named[["slide", "patient", "cancer"]], how="left")
    _exclude(slides, slides["patient"].isna(), f"{original} has no slide of this name")
    _exclude(
        slides, slides["digest"].isin(named["digest"].dropna()), f"it is a copy of a slide of {original}"
    )
    if len(named) and slides["excluded_reason"].notna().all():
        first = slides.iloc[0]
        raise InputError(
            f"No slide of {cohort} is a rescan. For {first['slide']}, {first['excluded_reason']}. Give "
            f"each a new scan under its original's name, such as {named['slide'].iloc[0]}."
        )
    return slides


def _keep_sets_apart(slides: pd.DataFrame, centre: pd.Series) -> None:
    developed_on = slides["role"] == "development"
    _exclude(
        slides, developed_on & slides["cancer"].isna(), "it has no label, which a development slide needs"
    )
    known = slides[developed_on & slides["excluded_reason"].isna()]
    shared = slides["digest"].map(known.groupby("digest")["patient"].nunique()) > 1
    _exclude(slides, developed_on & shared, "it is identical to another patient's slide")
    copied = ~developed_on & slides["digest"].isin(known["digest"])
    _exclude(slides, copied, "it is a copy of a development slide")
    owner = centre + "\n" + slides["patient"]
    _exclude(slides, owner.isin(owner[copied].dropna()), "another scan of its patient is a development slide")
    _exclude(
        slides,
        ~developed_on & slides["patient"].str.casefold().isin(known["patient"].str.casefold()),
        "the development cohort has a patient of this name; if they are two people, rename one",
    )


def _exclude(slides: pd.DataFrame, which: pd.Series, reason: str) -> None:
    slides.loc[which & slides["excluded_reason"].isna(), "excluded_reason"] = reason


def _outcome_rows(scope: Scope, cohort: str) -> pd.DataFrame:
    labels = scope.frame(LABELS, cohort)
    return labels[labels["outcome"] == detection_of(scope).outcome]


def _meaning_of_labels(scope: Scope) -> dict[str, bool]:
    detection = detection_of(scope)
    classes = sorted(set(_outcome_rows(scope, detection.development)["label"].str.casefold()))
    positive = {detection.positive.casefold()} if detection.positive else _MEANS_CANCER
    meaning = {name: name in positive for name in classes}
    if sorted(meaning.values()) != [False, True]:
        raise InputError(
            f"{scope.study.path}: the outcome '{detection.outcome}' of {detection.development} has the "
            f"classes {classes}. It needs two, and `detection.positive` must name the one that means cancer."
        )
    return meaning


def _labels(scope: Scope, cohort: str, label_is_cancer: dict[str, bool]) -> dict[str, bool]:
    rows = _outcome_rows(scope, cohort)
    for label in rows["label"]:
        if label.casefold() not in label_is_cancer:
            raise InputError(
                f"{scope.study.path}: {cohort} has the label '{label}', but the development cohort has "
                f"{list(label_is_cancer)}. Spell them alike, or use the outcome's `merge`."
            )
    return dict(zip(rows["slide"], rows["label"].str.casefold().map(label_is_cancer), strict=True))
