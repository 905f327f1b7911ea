"""sitesig against its peers on slides, stains, image statistics and embeddings, as Markdown.

Run it on an idle Linux machine, with SITESIG_TEST_DATA set. The first run installs the peers and builds
the slides under benchmarks/.work.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.contenders.embedding import embeddings_file
from benchmarks.image_inputs import Pyramid, image_file, tiles_file
from benchmarks.race import Case, Contender, Result, run
from sitesig.errors import RunError, SitesigError
from sitesig.parallel import core_count

Results = dict[str, dict[str, Result]]  # by contender, then by case

_SECONDS = 2.0
# Grids may differ by a row or a column; a larger difference means that the work is not the same.
_LEAST_SHARE_OF_TILES = 0.9


def tiling(quick: bool) -> Iterator[str]:
    cases = []
    for power in (40, 20):
        for codec in ("JPEG", "JPEG 2000"):
            # 15 × 10 mm of tissue, which is about 1,600 tiles, and a fragment that gives 24.
            full = Pyramid(power, codec, 1500 * power, 1000 * power)
            small = replace(full, width=192 * power, height=128 * power)
            slide = small if quick else full
            cases.append(Case(str(slide), {"slide": _cached(slide)}, warm_up={"slide": small.path()}))
    small = Pyramid(40, "JPEG", 7680, 5120)
    if not quick:
        cases.append(Case(str(small), {"slide": small.path()}))
    peers = [
        Contender("Slideflow", "tiling.slideflow", "slideflow", cannot="JPEG 2000"),
        Contender("TIAToolbox", "tiling.tiatoolbox", "toolboxes"),
        Contender("OpenSlide + Pillow", "tiling.openslide", "toolboxes"),
    ]
    results = _race("tiling", peers, cases, quick)
    for case in cases:
        counts = {name: ran[case.name].items for name, ran in results.items() if case.name in ran}
        if min(counts.values()) < _LEAST_SHARE_OF_TILES * max(counts.values()):
            raise RunError(f"The contenders cut different numbers of tiles from {case.name}: {counts}")
    yield from _table("Slide to stored tiles, 299 px and 302 µm (tiles/s)", cases, results)
    yield "\nSlideflow reads through pyvips-binary, which is built without JPEG 2000."


def stains(quick: bool) -> Iterator[str]:
    batch, target = 4 if quick else 32, image_file(299)
    cases = [
        Case(
            f"{method}, {name}",
            {"method": method, "tiles": tiles_file(count, 299), "target": target},
            single=count == 1,
        )
        for method in ("Macenko", "Reinhard")
        for name, count in ((f"{batch} tiles", batch), ("one tile", 1))
    ]
    peers = [
        Contender("Slideflow fast (TensorFlow)", "stains.slideflow_tensorflow", "slideflow"),
        Contender("Slideflow fast (OpenCV)", "stains.slideflow_opencv", "slideflow"),
        Contender("TIAToolbox", "stains.tiatoolbox", "toolboxes"),
        Contender("torchstain (PyTorch)", "stains.torchstain_torch", "toolboxes"),
        Contender("torchstain (NumPy)", "stains.torchstain_numpy", "toolboxes"),
        Contender("StainTools", "stains.staintools", "toolboxes"),
    ]
    yield from _table("Stain normalisation, 299 px (tiles/s)", cases, _race("stains", peers, cases, quick))


def statistics(quick: bool) -> Iterator[str]:
    large, small = 600 if quick else 3000, 300
    cases = [
        Case(f"{large:,} × {large:,}", {"image": image_file(large)}),
        Case(f"one of {small} × {small}", {"image": image_file(small)}, single=True),
    ]
    peers = [Contender("SciPy + scikit-image", "statistics.scipy_skimage", "toolboxes")]
    yield from _table("Image statistics (images/s)", cases, _race("statistics", peers, cases, quick))


def embedding(quick: bool) -> Iterator[str]:
    files = {count: tiles_file(count, 224) for count in (16 if quick else 256, 4)}
    cases = [Case(f"{count} tiles", {"tiles": file}) for count, file in files.items()]
    cases.append(Case(f"{cases[0].name} in float32", {**cases[0].settings, "precision": "float32"}))
    peers = [Contender("TensorFlow", "embedding.tensorflow", "product", per_core=False)]
    yield from _table("ResNet-18 embedding, 224 px (tiles/s)", cases, _race("embedding", peers, cases, quick))
    ours, theirs = (np.load(embeddings_file(files[max(files)], name)) for name in ("sitesig", "tensorflow"))
    cosine = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    yield f"\nCosine between a tile's two embeddings: least {cosine.min():.5f}, mean {cosine.mean():.5f}."


def memory(quick: bool) -> Iterator[str]:
    small = Pyramid(40, "JPEG", 7680, 5120)
    slide = small if quick else replace(small, width=100_000, height=80_000)
    case = Case(str(slide), {"slide": slide.path()}, warm_up={"slide": small.path()})
    result = run(_product("tiling"), [case], seconds=0)[case.name]
    yield "\n### Resident memory\n"
    yield f"Cutting {result.items:,.0f} tiles from {slide} peaks at {result.peak_bytes / 1e6:,.0f} MB."


STEPS: dict[str, Callable[[bool], Iterator[str]]] = {
    step.__name__: step for step in (tiling, stains, statistics, embedding, memory)
}


def _cached(slide: Pyramid) -> Path:
    """The slide's file, read once so that the first contender does not pay for the disk."""
    with slide.path().open("rb") as file:
        while file.read(2**24):
            pass
    return slide.path()


def _product(step: str) -> Contender:
    return Contender("sitesig", f"{step}.sitesig", "product", per_core=False)


def _race(step: str, peers: list[Contender], cases: list[Case], quick: bool) -> Results:
    results = {}
    for contender in (_product(step), *peers):
        print(f"{step}: {contender.name}", file=sys.stderr)
        results[contender.name] = run(contender, cases, seconds=0 if quick else _SECONDS)
    return results


def _table(title: str, cases: list[Case], results: Results) -> Iterator[str]:
    yield f"\n### {title}\n"
    yield f"| Input | {' | '.join(results)} | Against the fastest peer |"
    yield "|---" + "|--:" * (len(results) + 1) + "|"
    for case in cases:
        ours, *peers = rates = [ran[case.name].rate if case.name in ran else 0 for ran in results.values()]
        cells = [f"{rate:,.{0 if rate >= 100 else 1}f}" if rate else "–" for rate in rates]
        yield f"| {case.name} | {' | '.join(cells)} | {ours / max(peers):.1f}× |"


def _machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    has_bfloat16 = any(flag.endswith("bf16") for flag in cpu.get("flags", cpu.get("Features", "")).split())
    name = cpu.get("model name", "Unnamed CPU")
    return f"{name}, {core_count()} cores, {'with' if has_bfloat16 else 'without'} bfloat16."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.images", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run tiny inputs once, to check that all works")
    parser.add_argument("--only", choices=STEPS, action="append", help="run this step alone; may be repeated")
    options = parser.parse_args()
    print(_machine() + (" Quick run: these rates are not measurements." if options.quick else ""))
    try:
        for name in options.only or STEPS:
            print(*STEPS[name](options.quick), sep="\n", flush=True)
    except SitesigError as error:
        parser.exit(error.exit_code, f"{error}\n")


if __name__ == "__main__":
    main()
