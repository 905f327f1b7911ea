"""Stain normalisers and augmentations."""

from importlib import import_module
from typing import Any

from sitesig.errors import naming_extras

# Imported on first use, so that reading the names of the conditions loads no compiler.
_MODULE_OF = {
    "Macenko": "macenko",
    "Reinhard": "reinhard",
    "Vahadane": "vahadane",
    "WSICS": "wsics",
    "changed_share": "structure",
    "fit_condition": "conditions",
    "load_condition": "conditions",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        with naming_extras():
            return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted(__all__)
