"""Which pixel size to believe."""

import math
from typing import NamedTuple

from sitesig.errors import InputError
from sitesig.slides.reading.source import Description

# From beyond oil immersion to just short of 600 dpi; the print defaults of 72 to 600 dpi all lie above.
_FINEST_MPP, _COARSEST_MPP = 0.05, 40.0
_MOST_ENLARGEMENT, _ENLARGEMENT_NOTED = 2.0, 1.1
_REMEDY = "Give the true µm per pixel as `mpp`, for the cohort or for this slide (`--mpp` to predict)."


class Resolution(NamedTuple):
    mpp: float
    source: str
    warnings: list[str]


def choose_resolution(stated: Description, given: float | None, fallback: float | None) -> Resolution:
    """The slide's value in the user's table, else the file's if plausible, else the cohort's."""
    if given is not None:
        return Resolution(_checked(given), "table", [])
    if stated.mpp is None:
        if fallback is None:
            raise InputError(f"the file states no resolution. {_REMEDY}")
        return Resolution(_checked(fallback), "cohort", [])
    across, down = stated.mpp
    if not (_is_plausible(across) and _is_plausible(down)):
        fault = f"the file states an implausible resolution of {across:.4g} µm/px"
        if fallback is None:
            raise InputError(f"{fault}. {_REMEDY}")
        return Resolution(_checked(fallback), "cohort", [f"{fault}, so the cohort's was used."])
    if not math.isclose(across, down, rel_tol=0.03):
        raise InputError(
            f"the pixels are not square ({across:.4g} by {down:.4g} µm). Export the slide with square "
            "pixels, or give this slide's `mpp` if the file is wrong."
        )
    mpp = (across + down) / 2
    # Scanners give about 10 µm divided by the objective's power.
    if stated.objective and not 4 <= mpp * stated.objective <= 22:
        doubt = f"the stated {mpp:.4g} µm/px does not fit the stated {stated.objective:g}x objective."
        return Resolution(mpp, "file", [doubt])
    return Resolution(mpp, "file", [])


def check_enlargement(mpp: float, tile_mpp: float) -> list[str]:
    """Enlarged tiles are soft, which is itself a signature: a little is noted, much is refused."""
    fault = f"the scan ({mpp:.4g} µm/px) is coarser than the tiles ({tile_mpp:.4g} µm/px)"
    if mpp > _MOST_ENLARGEMENT * tile_mpp * 1.05:
        raise InputError(f"{fault}. Use the full-resolution scan, or raise `um` or lower `px`.")
    return [f"{fault}, so they were enlarged."] if mpp > _ENLARGEMENT_NOTED * tile_mpp else []


def _is_plausible(mpp: float) -> bool:
    return _FINEST_MPP <= mpp <= _COARSEST_MPP


def _checked(mpp: float) -> float:
    if not _is_plausible(mpp):
        raise InputError(
            f"the given `mpp` of {mpp:g} is outside {_FINEST_MPP:g} to {_COARSEST_MPP:g}. "
            "Give µm per pixel: about 0.25 at 40x and 0.5 at 20x."
        )
    return float(mpp)
