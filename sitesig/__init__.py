"""How much of a pathology model's accuracy survives at a site it has never seen."""

from importlib import import_module
from typing import Any

from sitesig.errors import naming_extras

# Imported on first use, so that `import sitesig` stays instant.
_MODULE_OF = {
    "PreservedSiteKFold": "sitesig.folds.splitter",
    "audit": "sitesig.pipeline.audit",
    "export": "sitesig.review.export",
    "extract_tiles": "sitesig.slides.tiling",
    "image_statistics": "sitesig.slides.statistics",
    "load_encoder": "sitesig.models.encoders",
    "predict": "sitesig.pipeline.applying.predict",
    "preserved_site_folds": "sitesig.folds.preserved",
    "verify": "sitesig.review.verify",
}
__all__ = ["stain", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name == "stain":
        return import_module("sitesig.stain")
    if name in _MODULE_OF:
        with naming_extras():
            return getattr(import_module(_MODULE_OF[name]), name)
    raise AttributeError(f"module 'sitesig' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted(__all__)
