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
    SCORE,
    SHA256,
    SITE,
    SLIDE,
)

_TILES = Column("tiles", INTEGER, "Tiles embedded")
_EMBEDDING = Column("embedding", VECTOR, "The mean over its tiles")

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
    (PATIENT, SLIDE, SCHEME, FOLD, *SCORE),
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
SLIDE_EMBEDDINGS = Table(
    "slide_embeddings",
    "tile_embeddings",
    "Each slide's mean embedding",
    (CONDITION, SLIDE, PATIENT, _TILES, _EMBEDDING),
)
MODEL_CHECKPOINTS = Table(
    "model_checkpoints",
    "model_checkpoints",
    "One head or network per outcome, condition, scheme and held-out fold",
    (
        OUTCOME,
        CONDITION,
        SCHEME,
        FOLD,
        Column("patients", INTEGER, "Patients trained on"),
        LAKE_FILE,
        SHA256,
        Column("record", TEXT, "The name of its record, which lists those patients"),
    ),
)
TRAINING_CURVES = Table(
    "training_curves",
    "model_checkpoints",
    "Each fine-tune's progress on its training tiles; held-out patients are not looked at",
    (
        OUTCOME,
        CONDITION,
        SCHEME,
        FOLD,
        Column("epoch", INTEGER, "From 1"),
        Column("step", INTEGER, "Batches so far"),
        Column("learning_rate", NUMBER, "Adam's, as given or as chosen"),
        Column("loss", NUMBER, "Mean cross-entropy since the previous row"),
        Column("accuracy", NUMBER, "The share of tiles that were right since the previous row"),
    ),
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
        *SCORE,
    ),
)
ACTIVATION_MAPS = Table(
    "activation_maps",
    "activation_maps",
    "A sample of tiles, placed by UMAP of the last layer; outcome names the network, if one is tuned",
    (
        OUTCOME,
        CONDITION,
        SLIDE,
        PATIENT,
        SITE,
        Column("tile", INTEGER, "Its row in the slide's file of tiles"),
        Column("u", NUMBER, "Its place across the map, from 0 to 1"),
        Column("v", NUMBER, "Its place down the map"),
    ),
)
MOSAICS = Table(
    "mosaics", "activation_maps", "Each map, drawn with its tiles", (OUTCOME, CONDITION, LAKE_FILE, SHA256)
)
