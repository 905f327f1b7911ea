"""Tables of embeddings, fitted heads and their predictions."""

from sitesig.lake.schema import INTEGER, NUMBER, TEXT, VECTOR, Column, Table
from sitesig.lake.tables.columns import (
    CONDITION,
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

ENCODER = Table(
    "encoder",
    "tile_embeddings",
    "The encoder as it was pinned at the first run",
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
    (CONDITION, SLIDE, PATIENT, _TILES, Column("embedding", VECTOR, "The mean over its tiles")),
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
        Column("class", TEXT, "The class that is scored"),
        Column("score", NUMBER, "Higher means more likely"),
    ),
)
