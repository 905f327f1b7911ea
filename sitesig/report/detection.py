"""What the report shows of the detection experiments."""

from typing import Any

from sitesig.report.contents import Results


def detection_view(results: Results) -> dict[str, Any] | None:
    return None
