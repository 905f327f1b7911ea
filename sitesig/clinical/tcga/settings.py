"""Where TCGA's data comes from, and which projects there are."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sitesig.errors import InputError
from sitesig.settings import Settings, suggest

_CANCERS = (
    "ACC BLCA BRCA CESC CHOL COAD DLBC ESCA GBM HNSC KICH KIRC KIRP LAML LGG LIHC LUAD LUSC MESO OV PAAD "
    "PCPG PRAD READ SARC SKCM STAD TGCT THCA THYM UCEC UCS UVM"
)
PROJECTS = tuple(f"TCGA-{cancer}" for cancer in _CANCERS.split())
_ELSEVIER = "https://ars.els-cdn.com/content/image"
_DEEPHISTOLOGY_COMMIT = "8741d925910e793415d2fff20860d358c45e407e"


def project_id(name: str) -> str:
    """`TCGA-BRCA`, from that or from `brca`."""
    project = "TCGA-" + name.strip().upper().removeprefix("TCGA-").removeprefix("TCGA_")
    if project in ("TCGA-COADREAD", "TCGA-CRC"):
        raise InputError("Colorectal cancer is two projects. Write `gdc: [TCGA-COAD, TCGA-READ]`.")
    if project not in PROJECTS:
        raise InputError(f"'{name}' is not a TCGA project. {suggest(project, PROJECTS)}")
    return project


def is_url(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def _without_password(place: str) -> str:
    if is_url(place) and "@" in urlsplit(place).netloc:
        raise ValueError("addresses are recorded with each snapshot, so they may hold no password")
    return place


def _address(url: str) -> str:
    if not is_url(url):
        raise ValueError("an address starts with https:// or http://")
    return url.rstrip("/")


Project = Annotated[str, AfterValidator(project_id)]
Place = Annotated[str, AfterValidator(_without_password)]  # an address or a path
Address = Annotated[Place, AfterValidator(_address)]


class Services(Settings):
    gdc: Address = "https://api.gdc.cancer.gov"
    cbioportal: Address = "https://www.cbioportal.org/api"
    cdr: Place | None = None  # unset means the GDC's copy
    ancestry: Place = f"{_ELSEVIER}/1-s2.0-S1535610820302117-mmc2.xlsx"
    immune: Place = f"{_ELSEVIER}/1-s2.0-S1074761318301213-mmc2.xlsx"
    deephistology: Place = (  # a folder of tables
        f"https://raw.githubusercontent.com/jnkather/DeepHistology/{_DEEPHISTOLOGY_COMMIT}/cliniData"
    )
    site_codes: Place | None = None  # the GDC's code table, for cases whose reply names no site
    maf: Place | None = None  # mutation calls, in place of cBioPortal's
    attempts: int = Field(8, ge=1, le=100)
    first_wait_s: float = Field(0.5, ge=0, le=60)
    timeout_s: float = Field(60, gt=0)
    parallel_downloads: int = Field(4, ge=1, le=32)
