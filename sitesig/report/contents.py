"""What a report is made from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class CohortResults:
    name: str
    condition: str  # the headline
    tables: Mapping[str, pd.DataFrame]
    example_tiles: Mapping[str, Mapping[str, np.ndarray]]  # site -> condition -> tile
    thumbnails: Mapping[str, tuple[str, bytes]]  # site -> a slide's name, and its JPEG
    outlined: bool
    published: Mapping[str, Any]  # outcome -> AUROCs printed elsewhere
    warnings: list[str]
    manifests: Mapping[str, str]  # asset -> manifest version


@dataclass(frozen=True)
class StudyResults:
    settings: Mapping[str, Any]
    cohorts: list[CohortResults]
    missing: Mapping[str, str]  # cohort -> why
    tables: Mapping[str, pd.DataFrame]  # those that span cohorts
    read: Callable[[str], bytes]  # a file, by its path within the lake
    libraries: Mapping[str, str]
