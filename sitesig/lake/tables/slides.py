"""Tables of slides, their tiles and their pixel statistics."""

from sitesig.lake.schema import INTEGER, NUMBER, TEXT, Column, Table
from sitesig.lake.tables.columns import (
    CHI_SQUARED_TEST,
    CONDITION,
    COUNTED,
    EXCLUDED_REASON,
    GDC_FILE,
    LAKE_FILE,
    P_VALUE,
    PATIENT,
    Q_VALUE,
    SHA256,
    SITE,
    SLIDE,
)

_SOURCE = Column("source", TEXT, "The slide's path from the study file; for a GDC slide, its name")
_STATISTIC = Column("statistic", TEXT, "A first-order or Haralick statistic")
_TILES = Column("tiles", INTEGER, "Tiles kept")

SLIDE_MANIFEST = Table(
    "slide_manifest",
    "slide_manifest",
    "The content of each slide and outline",
    (
        SLIDE,
        PATIENT,
        SITE,
        _SOURCE,
        Column("digest", TEXT, "SHA-256 of the file, or of its files' checksums; for a GDC slide, UUID:MD5"),
        *GDC_FILE,
        Column("mpp", NUMBER, "µm per pixel, from the table"),
        Column("regions", TEXT, "The outline's path from the study file"),
        Column("regions_digest", TEXT, "SHA-256 of the outline"),
        EXCLUDED_REASON,
    ),
)
SLIDES = Table(
    "slides",
    "slide_qc",
    "One row per input file: how it was scanned, what it yielded, or why it was left out",
    (
        SLIDE,
        PATIENT,
        SITE,
        _SOURCE,
        Column("width", INTEGER, "Pixels at full resolution"),
        Column("height", INTEGER, "Pixels at full resolution"),
        Column("mpp", NUMBER, "µm per pixel, as used"),
        Column("mpp_source", TEXT, "Where that figure came from"),
        Column("scanner", TEXT, "The scanner, as the file names it"),
        Column("compression", TEXT, "The file's codec"),
        Column("quality", NUMBER, "Its JPEG quality, stated or estimated"),
        Column("colour_profile", TEXT, "Its ICC profile"),
        _TILES,
        Column("tiles_glass", INTEGER, "Grid tiles left out as glass"),
        Column("tiles_pen", INTEGER, "Grid tiles left out for pen marks"),
        Column("tiles_blurred", INTEGER, "Grid tiles left out as blurred"),
        Column("tiles_outside_region", INTEGER, "Grid tiles outside the outline"),
        Column("tiles_damaged", INTEGER, "Grid tiles that could not be decoded"),
        Column("tiles_unsampled", INTEGER, "Grid tiles beyond max_per_slide"),
        Column("thumbnail", TEXT, "Path within the lake of a picture with the tile grid"),
        Column("warning", TEXT, "What to look at in a slide that was kept"),
        EXCLUDED_REASON,
    ),
)
SITE_YIELD = Table(
    "site_yield",
    "slide_qc",
    "What each site's slides yielded",
    (
        SITE,
        Column("slides", INTEGER, "Slide files"),
        Column("kept", INTEGER, "Slides that gave tiles"),
        _TILES,
    ),
)
TILE_FILES = Table(
    "tile_files",
    "tile_store",
    "Each kept slide's file of tiles",
    (SLIDE, PATIENT, SITE, _TILES, LAKE_FILE, SHA256),
)
TILES = Table(
    "tiles",
    "tile_store",
    "Where each tile was cut",
    (SLIDE, Column("x", INTEGER, "Left edge, in level-0 pixels"), Column("y", INTEGER, "Top edge")),
)
SLIDE_OVERVIEWS = Table(
    "slide_overviews",
    "slide_overviews",
    "Each kept slide's image at 5 µm per pixel, with its mask",
    (SLIDE, PATIENT, SITE, Column("pixels", INTEGER, "The image's size"), LAKE_FILE, SHA256),
)
STAIN_NORMALIZERS = Table(
    "stain_normalizers",
    "stain_normalizers",
    "The target that each condition maps to",
    (CONDITION, Column("parameters", TEXT, "The fitted target, as JSON")),
)
IMAGE_STATISTICS = Table(
    "image_statistics",
    "image_statistics",
    "Each slide's statistics at 5 µm per pixel, under each condition",
    (CONDITION, SLIDE, PATIENT, SITE, _STATISTIC, Column("value", NUMBER, "Its value inside the mask")),
)
IMAGE_HETEROGENEITY = Table(
    "image_heterogeneity",
    "image_heterogeneity",
    "Whether each statistic differs between large sites",
    (
        CONDITION,
        _STATISTIC,
        COUNTED,
        Column("f", NUMBER, "One-way ANOVA F"),
        P_VALUE,
        Q_VALUE,
    ),
)
SCAN_HETEROGENEITY = Table(
    "scan_heterogeneity",
    "image_heterogeneity",
    "Whether scanner, resolution, compression and quality differ between large sites",
    (
        Column("variable", TEXT, "The property of the scan"),
        *CHI_SQUARED_TEST,
    ),
)
