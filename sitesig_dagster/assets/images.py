"""Slides, their tiles and their pixel statistics."""

from sitesig.pipeline import heterogeneity, slide_manifest, stains, visits
from sitesig_dagster.assets.factory import Step

STEPS = (
    Step(
        {"slide_manifest": "Each slide and outline, identified by its content."},
        slide_manifest.identify_slides,
        after=["patients"],
    ),
    Step(
        {
            "tile_store": "Each kept slide's tiles, in one file with their coordinates.",
            "slide_qc": "How each slide was scanned and what it yielded, or why it was left out.",
            "slide_overviews": "Each kept slide at 5 µm per pixel, with the mask of its tissue or outline.",
        },
        visits.VISIT_SLIDES,
        after=["slide_manifest"],
    ),
    Step(
        {"stain_normalizers": "The target of each stain condition, which no slide of the cohort influences."},
        stains.fit_normalizers,
    ),
    Step(
        {"image_statistics": "First-order and Haralick statistics of each slide, under each normalisation."},
        stains.MEASURE_SLIDES,
        after=["slide_overviews", "stain_normalizers"],
    ),
    Step(
        {"image_heterogeneity": "Tests of whether image statistics and scan settings differ between sites."},
        heterogeneity.compare_images,
        after=["image_statistics", "slide_qc"],
    ),
)
