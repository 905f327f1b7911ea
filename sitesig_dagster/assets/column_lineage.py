"""Where the columns of each asset's main table come from."""

from collections.abc import Iterator, Mapping

import dagster as dg

from sitesig.lake.tables import tables_of
from sitesig.pipeline.step import Step

# What an asset's own columns are computed from. A column that it passes on is found by its name.
_COMPUTED_FROM = {
    "patients": ("clinical_sources.source",),
    "clinical_heterogeneity": ("patients.site",),
    "fold_assignments": ("patients.patient", "patients.site"),
    "slide_manifest": ("patients.patient",),
    **dict.fromkeys(("tile_store", "slide_qc", "slide_overviews"), ("slide_manifest.digest",)),
    "image_statistics": ("slide_overviews.file", "stain_normalizers.parameters"),
    "image_heterogeneity": ("image_statistics.value", "image_statistics.site"),
    "site_normalizers": ("tile_store.file",),
    "tile_embeddings": ("tile_store.file", "stain_normalizers.parameters"),
    **dict.fromkeys(("model_checkpoints", "mitigations"), ("tile_embeddings.file", "fold_assignments.fold")),
    **dict.fromkeys(("predictions", "activation_maps"), ("model_checkpoints.file",)),
    **dict.fromkeys(
        ("site_prediction", "outcome_bias", "error_rates"),
        ("predictions.score", "predictions.label", "predictions.site", "predictions.fold"),
    ),
    "clinical_baseline": ("fold_assignments.fold",),
    "simulation": ("tile_embeddings.file",),
    "cohort_changes": ("outcome_bias.verdict",),
    "study_summary": ("outcome_bias.auroc_standard", "outcome_bias.auroc_preserved", "outcome_bias.verdict"),
    "detection_slides": ("slide_manifest.digest",),
    "detection_sets": ("detection_slides.patient", "detection_slides.cancer"),
    "detection_patches": ("detection_slides.digest",),
    "fold_networks": ("detection_patches.file", "detection_sets.subset"),
    "fold_maps": ("fold_networks.file",),
    "final_network": ("fold_maps.t07",),
    "centre_normalizers": ("detection_sets.subset",),
    "final_maps": ("final_network.file", "centre_normalizers.file"),
    **dict.fromkeys(("detection_results", "rescan_agreement"), ("final_maps.t07",)),
}
_PASSED_ON = frozenset(
    {"patient", "site", "slide", "source", "outcome", "condition", "scheme", "fold", "statistic"}
)


def column_lineage(asset: str, step_of: Mapping[str, Step]) -> dg.TableColumnLineage | None:
    computed = [
        dg.TableColumnDep(dg.AssetKey(name), column)
        for name, column in (one.split(".") for one in _COMPUTED_FROM.get(asset, ()))
    ]
    if not computed:
        return None

    def sources(column: str) -> list[dg.TableColumnDep]:
        holders = (name for name in _upstream(asset, step_of) if column in tables_of(name)[0].column_names)
        holder = next(holders, None) if column in _PASSED_ON else None
        return [dg.TableColumnDep(dg.AssetKey(holder), column)] if holder else computed

    return dg.TableColumnLineage({column: sources(column) for column in tables_of(asset)[0].column_names})


def _upstream(asset: str, step_of: Mapping[str, Step]) -> Iterator[str]:
    """Nearest first."""
    waiting = list(step_of[asset].after)
    for name in waiting:
        yield name
        waiting += [further for further in step_of[name].after if further not in waiting]
