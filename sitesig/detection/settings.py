"""The `detection:` block of a study."""

from collections.abc import Mapping
from typing import Any

from sitesig.settings import Settings


class DetectionSettings(Settings):
    development: str

    def check_roles(self, cohorts: Mapping[str, Any]) -> None:
        if self.development not in cohorts:
            raise ValueError(f"`detection.development` names no cohort: '{self.development}'.")
