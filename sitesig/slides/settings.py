"""What decides which tiles a slide gives."""

from pydantic import Field

from sitesig.clinical.settings import Classes
from sitesig.settings import Settings

# Raise whenever the same slide and settings would give other tiles, another overview or another record.
CODE_VERSION = 2

OVERVIEW_MPP = 5.0


class TileSettings(Settings):
    px: int = Field(default=299, ge=16, le=4096, description="Side of a stored tile, in pixels.")
    um: float = Field(default=302.0, ge=10, le=10_000, description="Side of a tile on the slide, in µm.")
    max_per_slide: int | None = Field(default=1000, ge=1, description="A seeded sample; null takes all.")
    min_tissue: float = Field(default=0.4, ge=0, le=1, description="Least share that is tissue.")
    min_inside: float = Field(default=0.5, ge=0, le=1, description="Least share inside the outline.")
    max_pen: float = Field(default=0.02, ge=0, le=1, description="Greatest share on or beside pen.")
    min_focus: float = Field(default=0.13, ge=0, le=1, description="0 keeps blurred tiles.")

    @property
    def mpp(self) -> float:
        """µm per pixel of a stored tile."""
        return self.um / self.px


class RegionFilter(Settings):
    """Which classes of an outline file count. Case and surrounding spaces are ignored."""

    include: Classes = Field(default=(), description="Classes to tile; all of them if empty.")
    exclude: Classes = Field(default=(), description="Classes to cut out of the rest.")
