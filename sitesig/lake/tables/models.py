"""Tables of embeddings, fitted heads and their predictions."""

from sitesig.lake.schema import INTEGER, NUMBER, TEXT, VECTOR, Column, Table
from sitesig.lake.tables.columns import (
    CONDITION,
    EXCLUDED_REASON,
    FOLD,
    LAKE_FILE,
    OUTCOME,
    PATIENT,
    SCHEME,
    SHA256,
    SITE,
    SLIDE,
)

_TILES = Column("tiles", INTEGER, "Tiles embedded")
_EMBEDDING = Column("embedding", VECTOR, "The mean over its tiles")
_SCORE = (
    Column("class", TEXT, "The class that is scored"),
    Column("score", NUMBER, "Higher means more likely"),
)

USER_FEATURES = Table(
    "user_features",
    "user_features",
    "The user's features, a row per slide or patient, under the names that their files give",
    (CONDITION, SLIDE, PATIENT, _TILES, _EMBEDDING),
)
FEATURE_COLUMNS = Table(
    "feature_columns",
    "user_features",
    "Each column of the user's features, and whether it was used",
    (CONDITION, Column("name", TEXT, "The column's name"), EXCLUDED_REASON),
)
GIVEN_SCORES = Table(
    "given_scores",
    "patients",
    "Out-of-fold scores from the user's own model; fold is null if their table does not give it",
    (PATIENT, SLIDE, SCHEME, FOLD, *_SCORE),
)
ENCODER = Table(
    "encoder",
    "tile_embeddings",
    "Each encoder as it was pinned at the first run",
    (
        Column("name", TEXT, "Its name in the study file"),
        Column("weights", TEXT, "A digest of the files that it came from"),
        Column("precision", TEXT, "float32 or bfloat16"),
    ),
)
EMBEDDING_FILES = Table(
    "embedding_files",
    "tile_embeddings",
    "Each slide's file of tile embeddings, in the order of its tiles",
    (
        CONDITION,
        SLIDE,
        _TILES,
        Column("fallbacks", INTEGER, "Tiles too faint or blank to be normalised on their own"),
        LAKE_FILE,
        SHA256,
    ),
)
SLIDE_EMBEDDINGS = Table(
    "slide_embeddings",
    "tile_embeddings",
    "Each slide's mean embedding",
    (CONDITION, SLIDE, PATIENT, _TILES, _EMBEDDING),
)
MODEL_CHECKPOINTS = Table(
    "model_checkpoints",
    "model_checkpoints",
    "One head per outcome, condition, scheme and held-out fold",
    (OUTCOME, CONDITION, SCHEME, FOLD, Column("patients", INTEGER, "Patients trained on"), LAKE_FILE, SHA256),
)
PREDICTIONS = Table(
    "predictions",
    "predictions",
    "Out-of-fold scores, a row per class; slide is null unless the outcome is a slide outcome",
    (
        OUTCOME,
        CONDITION,
        SCHEME,
        FOLD,
        PATIENT,
        SLIDE,
        SITE,
        Column("label", TEXT, "The true class"),
        *_SCORE,
    ),
)
