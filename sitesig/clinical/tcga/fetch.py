"""Everything that a TCGA cohort's outcomes need, fetched once for each release."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from sitesig.clinical.barcodes import patient_of
from sitesig.clinical.settings import Outcome
from sitesig.clinical.tables import read_table
from sitesig.clinical.tcga.cbioportal import CbioportalClient, study_of
from sitesig.clinical.tcga.cohort import TcgaSources, resolve_outcomes
from sitesig.clinical.tcga.downloads import Downloader
from sitesig.clinical.tcga.files import RemoteFile, read_manifest
from sitesig.clinical.tcga.gdc import CDR_FILE_ID, GdcClient, hits_of
from sitesig.clinical.tcga.readers import read_source
from sitesig.clinical.tcga.settings import Services, is_url, project_id
from sitesig.clinical.tcga.snapshots import Snapshot, Snapshots
from sitesig.clinical.tcga.web import Web
from sitesig.errors import InputError, RunError

_DEEPHISTOLOGY_COHORTS = {"COAD": "CRC", "READ": "CRC", "KICH": "KIXX", "KIRC": "KIXX", "KIRP": "KIXX"}


@dataclass(frozen=True)
class Fetched:
    release: str  # the GDC's
    snapshots: tuple[Snapshot, ...]
    slides: tuple[RemoteFile, ...]

    @property
    def sources(self) -> TcgaSources:
        kinds = dict.fromkeys(snapshot.kind for snapshot in self.snapshots)
        files = {kind: tuple(one.path for one in self.snapshots if one.kind == kind) for kind in kinds}
        return TcgaSources(files, self.slides)


def current_release(services: Services) -> str:
    """The GDC's data release now."""
    with closing(Web(services)) as web:
        return GdcClient(web).release()


def fetch_sources(
    projects: Sequence[str],
    outcomes: Sequence[Outcome],
    *,
    services: Services,
    folder: Path,
    manifest: Path | None = None,
    tables: Sequence[Path] = (),
    relative_to: Path = Path(),
    refresh: bool = True,
) -> Fetched:
    """Snapshot into `folder` what these outcomes need beyond the user's `tables`, and list the slides.

    A `manifest` takes the place of the GDC's list of slides, and of `projects` if there are none.
    Paths in `services` start at `relative_to`. With `refresh`, the services are asked for their releases;
    without, only for what has never been fetched.
    """
    _, variables = resolve_outcomes(outcomes, [read_table(path) for path in tables])
    kinds = {kind for variable in variables.values() for kind in variable.kinds}
    genes = sorted({gene for variable in variables.values() for gene in variable.genes})
    projects = sorted({project_id(name) for name in projects})
    with closing(Web(services)) as web:
        fetcher = _Fetcher(web, Snapshots(folder), relative_to, refresh)
        if manifest:
            slides, snapshots = read_manifest(manifest), [fetcher.local("manifest", manifest)]
        else:
            snapshots = [fetcher.from_gdc("slides", projects, fetcher.gdc.diagnostic_slides)]
            slides = tuple(sorted(map(RemoteFile.from_hit, _hits(snapshots[0]))))
        barcodes = sorted({barcode for slide in slides if (barcode := patient_of(slide.name))})
        if not barcodes:
            raise InputError(f"There are no TCGA slides in {manifest or ', '.join(projects)}.")
        field = "project.project_id" if projects else "submitter_id"
        cases = fetcher.from_gdc("cases", projects or barcodes, partial(fetcher.gdc.cases, field))
        projects = sorted({hit["project"]["project_id"] for hit in _hits(cases)})
        snapshots += [cases, *fetcher.labels(projects, kinds, genes)]
    return Fetched(cases.release, tuple(snapshots), slides)


def _hits(snapshot: Snapshot) -> list[dict[str, Any]]:
    return hits_of(json.loads(snapshot.path.read_bytes()))


class _Fetcher:
    def __init__(self, web: Web, snapshots: Snapshots, relative_to: Path, refresh: bool) -> None:
        self.web, self.snapshots, self.relative_to, self.refresh = web, snapshots, relative_to, refresh
        self.gdc, self.cbioportal = GdcClient(web), CbioportalClient(web)
        self.gdc_release, self.study_release = cache(self.gdc.release), cache(self.cbioportal.release)

    def labels(self, projects: list[str], kinds: set[str], genes: list[str]) -> Iterator[Snapshot]:
        services = self.web.services
        if "biotab" in kinds:
            yield from self.biotab(projects)
        places = {
            "cdr": services.cdr or f"{services.gdc}/data/{CDR_FILE_ID}",
            "ancestry": services.ancestry,
            "immune": services.immune,
        }
        yield from (self.published(kind, place) for kind, place in places.items() if kind in kinds)
        if services.site_codes:
            yield self.published("site_codes", services.site_codes)
        if "deephistology" in kinds:
            cancers = [project.removeprefix("TCGA-") for project in projects]
            for cohort in sorted({_DEEPHISTOLOGY_COHORTS.get(cancer, cancer) for cancer in cancers}):
                place = f"{services.deephistology.rstrip('/')}/TCGA-{cohort}-DX_CLINI.xlsx"
                yield self.published("deephistology", place)
        if genes and services.maf:
            yield self.published("maf", services.maf)
        for study in sorted(set(map(study_of, projects))):
            url, release = f"{self.cbioportal.url} {study}", partial(self.study_release, study)
            if "cbioportal" in kinds:
                yield self.reply("cbioportal", url, release, partial(self.cbioportal.patient_data, study))
            for gene in () if services.maf else genes:
                ask = partial(self.cbioportal.mutations, study, gene)
                yield self.reply("mutations", f"{url} {gene}", release, ask)

    def reply(self, kind: str, request: str, release: Callable[[], str], ask: Callable[[], Any]) -> Snapshot:
        if not self.refresh and (latest := self.snapshots.latest(kind, request)):
            return latest
        return self.snapshots.of_release(
            kind, request, release(), ".json", lambda: json.dumps(ask()).encode()
        )

    def from_gdc(self, kind: str, keys: list[str], ask: Callable[[list[str]], Any]) -> Snapshot:
        return self.reply(kind, f"{self.gdc.url} {' '.join(keys)}", self.gdc_release, partial(ask, keys))

    def biotab(self, projects: list[str]) -> Iterator[Snapshot]:
        listing = self.from_gdc("supplements", projects, self.gdc.biotab_supplements)
        yield listing
        files = sorted(RemoteFile.from_hit(hit) for hit in _hits(listing))
        if not (patient_tables := [file for file in files if "_clinical_patient_" in file.name]):
            raise RunError(f"{self.gdc.url} lists no Biotab patient table for {', '.join(projects)}.")
        for file in patient_tables:
            # A file is the same in every release that lists its id and checksum.
            request = f"{self.gdc.url}/data/{file.id} {file.name} {file.md5}"
            yield self.snapshots.latest("biotab", request) or self.snapshots.of_release(
                "biotab", request, listing.release, ".txt", partial(self.verified, file)
            )

    def verified(self, file: RemoteFile) -> bytes:
        with TemporaryDirectory() as scratch:
            return Downloader(self.web, Path(scratch)).fetch(file).read_bytes()

    def published(self, kind: str, place: str) -> Snapshot:
        """A paper's table does not change, so one address is fetched once."""
        if not is_url(place):
            path = self.relative_to / Path(place).expanduser()
            read_source(kind, path)  # so that a fault is reported under the user's name for the file
            return self.local(kind, path)
        suffix = PurePosixPath(urlsplit(place).path).suffix
        download = partial(self.web.content, place, parse=partial(_readable, kind, suffix))
        return self.snapshots.of_release(kind, place, "as published", suffix, download)

    def local(self, kind: str, path: Path) -> Snapshot:
        content = path.read_bytes()
        version = f"local file {hashlib.sha256(content).hexdigest()[:16]}"
        return self.snapshots.of_release(kind, path.name, version, path.suffix, lambda: content)


def _readable(kind: str, suffix: str, content: bytes) -> bytes:
    """These files come with no checksum, and an error page must not become their snapshot."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, f"download{suffix}")
        path.write_bytes(content)
        read_source(kind, path)
    return content
