"""Embeddings, heads and predictions."""

from sitesig.pipeline import embeddings, heads
from sitesig_dagster.assets.factory import Step

STEPS = (
    Step(
        {"tile_embeddings": "Every tile through the pinned encoder, once under each condition."},
        embeddings.EMBED_TILES,
        after=["tile_store", "stain_normalizers"],
    ),
    Step(
        {"model_checkpoints": "A head for site and for each outcome, per condition, scheme and fold."},
        heads.FIT_HEADS,
        after=["tile_embeddings", "fold_assignments"],
    ),
    Step(
        {"predictions": "Each patient's scores from the heads that were not trained on them."},
        heads.predict,
        after=["model_checkpoints"],
    ),
)
