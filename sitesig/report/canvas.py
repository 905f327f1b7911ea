"""What all figures share: their look, and their way into a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#555555")
GREY = "#777777"
WIDTH_INCHES = 8.0
_LONGEST_LABEL = 30
_STYLE = {
    "font.size": 9,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "sitesig",
    "text.parse_math": False,  # a user's `$` is a dollar sign
}


@dataclass(frozen=True)
class Picture:
    content: bytes
    media_type: str

    @property
    def uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(height_inches: float) -> Figure:
    return Figure((WIDTH_INCHES, height_inches), layout="constrained")


def as_picture(figure: Figure) -> Picture:
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return Picture(buffer.getvalue(), "image/svg+xml")


def as_jpeg(rgb: np.ndarray, longest_side: int) -> Picture:
    image, buffer = Image.fromarray(rgb), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.save(buffer, "JPEG", quality=85)
    return Picture(buffer.getvalue(), "image/jpeg")


def short(label: object, longest: int = _LONGEST_LABEL) -> str:
    name = "".join(character if character.isprintable() else " " for character in str(label))
    return name if len(name) <= longest else name[: longest - 1] + "…"
