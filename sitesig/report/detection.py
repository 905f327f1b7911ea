"""What the report shows of the detection experiments."""

from typing import Any

from sitesig.report.contents import StudyResults


def detection_view(results: StudyResults) -> dict[str, Any] | None:
    return None
