"""Tables of patients, their labels and their folds."""

from sitesig.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table
from sitesig.lake.tables.columns import (
    CHI_SQUARED_TEST,
    EXCLUDED_REASON,
    FOLD,
    GDC_FILE,
    OUTCOME,
    PATIENT,
    SCHEME,
    SHA256,
    SITE,
    SLIDE,
)

_SOURCE = Column("source", TEXT, "The file's path from the study file; for a GDC slide, its name")

CLINICAL_SOURCES = Table(
    "clinical_sources",
    "clinical_sources",
    "The clinical files that were read: the user's tables, and snapshots of what was fetched",
    (
        Column("kind", TEXT, "table, or what the snapshot holds"),
        Column("source", TEXT, "A table's path from the study file; a snapshot's within the lake"),
        SHA256,
        Column("release", TEXT, "The service's release"),
        Column("fetched", TEXT, "When, in UTC"),
    ),
)
SLIDE_SOURCES = Table(
    "slide_sources", "clinical_sources", "The files in the slide folder, or at the GDC", (_SOURCE, *GDC_FILE)
)
PATIENTS = Table("patients", "patients", "Every patient who has a site", (PATIENT, SITE))
SITES = Table(
    "sites",
    "patients",
    "Each site's size",
    (
        SITE,
        Column("patients", INTEGER, "Its patients"),
        Column("slides", INTEGER, "Its slides; its patients, if the cohort names no slides"),
        Column("large", FLAG, "Whether it reaches min_site_size, and so is compared with other sites"),
    ),
)
PATIENT_SLIDES = Table(
    "patient_slides",
    "patients",
    "Each slide that was found or listed, and whose it is",
    (SLIDE, PATIENT, SITE, _SOURCE, Column("mpp", NUMBER, "µm per pixel, from the table"), EXCLUDED_REASON),
)
LABELS = Table(
    "labels",
    "patients",
    "Each outcome's class, per patient or, for a slide outcome, per slide",
    (OUTCOME, PATIENT, SITE, SLIDE, Column("label", TEXT, "The class")),
)
EXCLUSIONS = Table(
    "exclusions",
    "patients",
    "Patients and labels that were left out; outcome is null where all are affected",
    (PATIENT, SLIDE, OUTCOME, Column("reason", TEXT, "Why")),
)
CLINICAL_HETEROGENEITY = Table(
    "clinical_heterogeneity",
    "clinical_heterogeneity",
    "Whether each outcome's classes differ between large sites",
    (
        Column("variable", TEXT, "The outcome's name"),
        *CHI_SQUARED_TEST,
    ),
)
FOLD_ASSIGNMENTS = Table(
    "fold_assignments",
    "fold_assignments",
    "Each patient's fold, per outcome and scheme; the outcome `site` has standard folds only",
    (OUTCOME, SCHEME, PATIENT, FOLD),
)
FOLD_QUALITY = Table(
    "fold_quality",
    "fold_assignments",
    "How well each outcome's preserved-site folds are stratified",
    (
        OUTCOME,
        Column("objective", INTEGER, "Sum over folds and classes of (k × count − class total)²"),
        Column("proved_optimal", FLAG, "Whether no split scores less"),
        Column("gap", NUMBER, "How much less the best split might score"),
        Column("largest_deviation", NUMBER, "Largest distance of a count from perfect stratification"),
        Column("unscored_classes", TEXT, "Classes at too few sites to be scored, as a JSON list"),
        Column("reason", TEXT, "Why there are no folds; null if there are"),
    ),
)
