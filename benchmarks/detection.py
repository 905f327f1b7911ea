"""Whole-slide inference against a plain Keras sliding window: `python -m benchmarks.detection`."""

import argparse

import numpy as np

from benchmarks.contenders.detection import map_file
from benchmarks.image_inputs import Pyramid
from benchmarks.race import Case, Contender, run
from sitesig.detection.settings import Architecture
from sitesig.parallel import core_count

_SITESIG = Contender("sitesig", "detection.sitesig", "product", per_core=False)
_KERAS = Contender("Keras sliding window", "detection.keras", "product", per_core=False)
_WARM_UP, _TIMED, _HUGE = (
    Pyramid(40, "JPEG", *size) for size in ((2048, 2048), (7680, 7680), (100_000, 80_000))
)


def _case(slide: Pyramid, architecture: Architecture) -> Case:
    network = {"width": architecture.width, "levels": architecture.levels}
    return Case(str(slide), {"slide": slide.path(), **network}, {"slide": _WARM_UP.path(), **network})


def speed(seconds: float) -> None:
    case = _case(_TIMED, Architecture())
    ours, theirs = (run(contender, [case], seconds)[case.name] for contender in (_SITESIG, _KERAS))
    maps = [np.load(map_file(_TIMED.path(), name)) for name in ("sitesig", "keras")]
    on_tissue = maps[0] > 0
    print(f"The default U-Net on {case.name}, all tissue, on {core_count()} cores")
    for contender, result in ((_SITESIG, ours), (_KERAS, theirs)):
        print(f"  {contender.name:<22}{result.rate:6.2f} mm²/s")
    print(f"  {ours.rate / theirs.rate:.1f} times as fast")
    print(f"  The maps differ by {np.abs(maps[0] - maps[1])[on_tissue].mean():.4f} on average")


def memory() -> None:
    """With the smallest U-Net, since it is the slide whose size is in question."""
    case = _case(_HUGE, Architecture(width=1 / 32, levels=2))
    result = run(_SITESIG, [case], 0)[case.name]
    seconds = result.items / result.rate
    print(f"{case.name}, all tissue: {result.peak_bytes / 1e9:.2f} GB at most, in {seconds:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--seconds", type=float, default=10, help="the least time for which each is timed")
    options = parser.parse_args()
    if options.only != "memory":
        speed(options.seconds)
    if options.only != "speed":
        memory()


if __name__ == "__main__":
    main()
