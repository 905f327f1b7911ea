"""Columns that mean the same in several tables."""

from sitesig.lake.schema import INTEGER, NUMBER, TEXT, Column

PATIENT = Column("patient", TEXT, "The patient's identifier")
SITE = Column("site", TEXT, "The site that the patient came from")
SLIDE = Column("slide", TEXT, "The slide's name")
OUTCOME = Column("outcome", TEXT, "The outcome's name")
CONDITION = Column(
    "condition", TEXT, "The stain condition, or the name of another encoder or of the user's features"
)
SCHEME = Column("scheme", TEXT, "standard or preserved")
FOLD = Column("fold", INTEGER, "The fold that is held out, from 1")
LAKE_FILE = Column("file", TEXT, "A file's path within the lake")
SHA256 = Column("sha256", TEXT, "The checksum of that file")
GDC_FILE = (
    Column("gdc_id", TEXT, "The file's UUID at the GDC; null for a file of the user's"),
    Column("md5", TEXT, "Its MD5, as the GDC lists it"),
    Column("bytes", INTEGER, "Its size"),
)
P_VALUE = Column("p_value", NUMBER, "Unadjusted p-value")
Q_VALUE = Column("q_value", NUMBER, "p-value after Benjamini-Hochberg adjustment")
COUNTED = Column("n", INTEGER, "Patients or slides counted")
CHI_SQUARED_TEST = (
    COUNTED,
    Column("chi2", NUMBER, "Pearson's chi-squared"),
    Column("dof", INTEGER, "Degrees of freedom"),
    P_VALUE,
    Q_VALUE,
    Column("cramers_v", NUMBER, "Strength of the association, 0 to 1"),
    Column("p_permutation", NUMBER, "Permutation p-value, where expected counts are small"),
)
SCORE = (
    Column("class", TEXT, "The class that is scored"),
    Column("score", NUMBER, "Higher means more likely"),
)
EXCLUDED_REASON = Column("excluded_reason", TEXT, "Why it is left out; null if it is kept")


def with_interval(name: str, description: str) -> tuple[Column, Column, Column]:
    return (
        Column(name, NUMBER, description),
        Column(f"{name}_low", NUMBER, "Lower end of its 95% interval"),
        Column(f"{name}_high", NUMBER, "Upper end of its 95% interval"),
    )
