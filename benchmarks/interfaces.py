"""Every command and page on a finished study, and the public functions on small and large inputs."""

import argparse
import socket
import subprocess
import sys
import time
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import dagster as dg
import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

import sitesig
from benchmarks.environments import WORK
from benchmarks.waiting import HEADER, SITESIG, time_command, timing
from sitesig.study.file import load_study
from sitesig.synthetic.scanning import draw_site_looks, write_slide
from sitesig.synthetic.tissue import Biology, draw_tissue
from sitesig_dagster.instance import dagster_home, open_instance

_PAGES = {
    "/asset-groups": "Materialize all",
    "/runs": "Success",
    "/assets/outcome_bias": "how much accuracy survives at unseen sites",
    "/report": "cohort_6",
}
_ENDED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE]


def commands(folder: Path, scratch: Path) -> None:
    slide, bundle = folder / "cohort_1/slides/P001.svs", scratch / "bundle.zip"
    for line in (
        ["--help"],
        ["init", scratch / "new"],
        ["run", "--dry-run", folder],
        ["sql", folder, "SELECT outcome, avg(score) FROM predictions GROUP BY ALL"],
        ["lineage", folder, "outcome_bias"],
        ["lineage", "--patient", "P001", folder],
        ["predict", folder, slide, "--cohort", "cohort_1", "--out", scratch / "scored"],
        ["clean", folder],
        ["export", folder, bundle],
        ["verify", bundle],
    ):
        options = [word for word in line[1:2] if str(word).startswith("--")]
        time_command(f"`{' '.join(map(str, [line[0], *options]))}`", *line)


def pages(folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*SITESIG, "ui", folder, "--port", str(port)], stdout=sys.stderr) as server:
        try:
            with timing("`ui`, until it listens"):
                while server.poll() is None and not _listens(port):
                    time.sleep(0.1)
            with sync_playwright() as playwright:
                offline = ["--disable-background-networking", "--disable-component-update"]
                page = playwright.chromium.launch(executable_path=which("chromium"), args=offline).new_page()
                page.route(
                    lambda url: not url.startswith(f"http://127.0.0.1:{port}/"), lambda route: route.abort()
                )
                for path, text in _PAGES.items():
                    with timing(f"The page `{path}`"):
                        page.goto(f"http://127.0.0.1:{port}{path}")
                        page.get_by_text(text).first.wait_for(state="attached")
                launch_from(page, f"http://127.0.0.1:{port}", folder)
        finally:
            server.terminate()


def launch_from(page: Page, address: str, folder: Path) -> None:
    """Everything, for all cohorts. The lake holds it all, so this is Dagster's own cost and the planning."""
    with open_instance(dagster_home(load_study(folder))) as instance:
        before = {one.backfill_id for one in instance.get_backfills()}
        page.goto(f"{address}/asset-groups")
        with timing("`Materialize all`, until it is accepted"):
            page.get_by_role("button", name="Materialize all").click()
            page.get_by_role("dialog").get_by_text("All", exact=True).click()
            page.get_by_role("dialog").get_by_role("button", name="Launch").click()
            while not (new := {one.backfill_id for one in instance.get_backfills()} - before):
                page.wait_for_timeout(100)
        page.close()
        last = dg.RunsFilter(tags={"dagster/backfill": new.pop()}, statuses=_ENDED)
        with timing("From then until its last run ends"):
            while not any(_is_last(run) for run in instance.get_runs(last)):
                time.sleep(1)


def _is_last(run: dg.DagsterRun) -> bool:
    if not run.is_success:
        raise SystemExit("A run that the UI launched failed.")
    return dg.AssetKey("catalog") in (run.asset_selection or ())


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def functions(size: int, scratch: Path) -> None:
    rng = np.random.default_rng(size)
    site = rng.integers(8 + size // 10, size=(patients := 30 * size))
    table = pd.DataFrame({"patient": np.arange(patients), "site": site, "er": rng.random(patients) < 0.4})
    features = pd.DataFrame(rng.normal(size=(patients, 384))).add_prefix("f").join(table["patient"])
    tissue = draw_tissue(600, Biology(4, 0.05), rng)
    image = (246 * np.exp(-tissue @ [[0.9, 1.0, 0.4], [0.2, 1.3, 0.4]])).astype(np.uint8)
    tiles, across = np.stack([image[at : at + 256, :256] for at in range(size)]), round(size**0.5)
    write_slide(
        slide := scratch / "slide.svs", np.tile(tissue, (across, across, 1)), draw_site_looks(1, rng)[0], rng
    )

    with timing(f"`preserved_site_folds`, {site.max() + 1} sites"):
        sitesig.preserved_site_folds(pd.crosstab(site, table["er"]))
    with timing(f"`PreservedSiteKFold`, {patients:,} patients"):
        list(sitesig.PreservedSiteKFold().split(table, table["er"], site))
    with timing(f"`audit`, {patients:,} patients"):
        sitesig.audit(table, outcome="er", features=features)
    with timing(f"`extract_tiles`, {600 * across:,} px a side"):
        sitesig.extract_tiles(slide, scratch)
    with timing(f"`image_statistics`, {600 * across:,} px a side"):
        sitesig.image_statistics(np.tile(image, (across, across, 1)))
    for name in ("Macenko", "Reinhard", "Vahadane", "WSICS"):
        with timing(f"`{name}`, {size} tiles"):
            getattr(sitesig.stain, name)().fit(image).transform(tiles)
    with timing(f"`fit_condition`, `load_condition` and `apply`, {size} tiles"):
        condition = sitesig.stain.load_condition("macenko", sitesig.stain.fit_condition("macenko", image))
        normalised, _ = condition.for_slide(tiles).apply(tiles, seed=0)
    with timing(f"`changed_share`, {size} tiles"):
        sitesig.stain.changed_share(tiles, normalised)
    with timing(f"`load_encoder` and `embed`, {size} tiles"):
        sitesig.load_encoder("hf://timm/resnet18.a1_in1k").embed(tiles)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument(
        "--slides", type=int, nargs="*", default=[350, 3500], help="as run by benchmarks.scale"
    )
    options = parser.parse_args()
    for slides in options.slides:
        print(f"\n| About {slides:,} slides {HEADER}")
        pages(folder := (WORK / f"scale-{slides}").resolve())
        with TemporaryDirectory() as scratch:
            commands(folder, Path(scratch))
    print(f"\n| Python; each first call includes its imports {HEADER}")
    with timing("Starting Python, and `import sitesig`"):
        subprocess.run([sys.executable, "-c", "import sitesig"], check=True)
    for size in (4, 100):
        with TemporaryDirectory() as scratch:
            functions(size, Path(scratch))


if __name__ == "__main__":
    main()
