"""The record that every slide gets, kept or not."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SlideQC:
    """JSON scalars only. No text names the file, since records are cached by content.

    Once the grid is laid, `tiles` and the `tiles_*` counts add up to the number of its cells.
    """

    excluded_reason: str | None = None
    width: int | None = None
    height: int | None = None
    mpp: float | None = None
    mpp_source: str | None = None  # "table", "file" or "cohort"
    scanner: str | None = None
    compression: str | None = None
    quality: int | None = None
    colour_profile: str | None = None
    tiles: int = 0
    tiles_glass: int = 0
    tiles_pen: int = 0
    tiles_blurred: int = 0
    tiles_outside_region: int = 0
    tiles_damaged: int = 0
    tiles_unsampled: int = 0
    warning: str | None = None
