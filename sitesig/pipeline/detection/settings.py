"""The `detection:` block, for steps that exist only where a study has one."""

from typing import cast

from sitesig.detection.settings import DetectionSettings
from sitesig.pipeline.scope import Scope


def detection_of(scope: Scope) -> DetectionSettings:
    return cast(DetectionSettings, scope.settings.detection)
