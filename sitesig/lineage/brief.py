"""All that a report says which is not in a table. It is kept in the report's record."""

import re
from typing import Any

from pydantic import BaseModel

from sitesig.models.sources import HUB_PREFIX

_PATH_KEYS = frozenset(
    {
        "tables",
        "slides",
        "regions",
        "features",
        "manifest",
        "encoder",
        "stain_target",
        "classifier_weights",
        "lake",
    }
)


class Example(BaseModel):
    site: str
    slide: str
    condition: str | None  # None for the slide's thumbnail
    file: str


class CohortBrief(BaseModel):
    conditions: list[str]  # the first is the headline
    warnings: list[str]
    examples: list[Example]


class Brief(BaseModel):
    study: dict[str, Any]  # the study's settings, `without_paths`
    cohorts: dict[str, CohortBrief]  # those that have results
    libraries: dict[str, list[str]]  # every version that computed any part
    devices: list[str]
    layout: str  # a digest of the code that drew it


def last_part(path: str) -> str:
    return path if path.startswith(HUB_PREFIX) else re.split(r"[/\\]", path.rstrip("/\\"))[-1] or "root"


def without_paths(settings: Any, is_path: bool = False) -> Any:
    """Settings in which a path is cut down to its last part, and no service's address is left."""
    if isinstance(settings, dict):
        return {
            key: without_paths(
                value, key.removeprefix("cohort.") in _PATH_KEYS or (is_path and isinstance(value, str))
            )
            for key, value in settings.items()
            if not (key == "services" and isinstance(value, dict) and "attempts" in value)
        }
    if isinstance(settings, list):
        return [without_paths(value, is_path) for value in settings]
    return last_part(settings) if is_path and isinstance(settings, str) else settings
