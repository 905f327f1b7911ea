"""Checking a lake or a bundle, without slides or a GPU."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sitesig.errors import InputError
from sitesig.lake.store import Lake
from sitesig.lineage.dossier import REPORT_ASSET, REPORT_FILE, Dossier
from sitesig.lineage.roles import fitted_models
from sitesig.report import layout_digest
from sitesig.report.page import render_report
from sitesig.review import integrity, leaks
from sitesig.review.bundle import Bundle
from sitesig.review.differences import first_other_words
from sitesig.review.export import csv_copies, figures_of, study_text
from sitesig.review.opening import locate, report_dossier
from sitesig.review.replay import Replay
from sitesig.study.file import STUDY_FILE

# What cannot be checked without the slides or the user's files, by the operation that made it.
_BEYOND_REACH = {
    "patients": "that patients, sites and labels are those of the clinical files, which were not read",
    "visit_slide": "that tiles and image statistics come from the slides",
    "embed_slide": "that embeddings come from the tiles",
    "adopt_features": "how the user's features were made, and whether that saw any test patient",
    "adopt_scores": "that the user's scores are out-of-fold",
    "fine_tune": "that each network's weights and scores come from the training that its record states",
    "map_activations": "the activation maps",
    "simulation": "the planted signature's scores, from which its figures were computed again",
    "clinical_baseline": "the clinical baseline's scores, from which its figures were computed again",
    "fit_centre_cyclegan": "whether a centre's CycleGAN saw test slides; the report says if it did",
    "detection_results": "the detection networks' Dice, their likelihood maps, and rescan agreement",
}


@dataclass
class Verification:
    failures: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)  # what no verification can reach
    unfinished: list[str] = field(default_factory=list)  # what this one should have reached, and could not

    @property
    def passed(self) -> bool:
        return not self.failures and not self.unfinished

    def run(self, what: str, find: Callable[[], Iterable[str]], scope: Callable[[], str] = str) -> None:
        found, unfinished = list[str](), len(self.unfinished)
        try:
            found.extend(find())
        except Exception as error:  # noqa: BLE001 (a damaged file can fail in any way)
            cause = f"{error.filename or error} is missing" if isinstance(error, FileNotFoundError) else error
            found.append(f"Could not check {what}: {cause}")
        self.failures += dict.fromkeys(found)
        if not found and len(self.unfinished) == unfinished:
            self.checked.append(what + scope())


def verify(study_or_bundle: str | Path, *, report: str | None = None) -> Verification:
    """Check the current report, or in a lake the earlier one whose file name starts with `report`."""
    place, result = locate(study_or_bundle), Verification()
    if isinstance(place, Lake):
        dossier = report_dossier(place, report)
        result.run("every file's checksum", lambda: _lake_files(place, dossier))
    elif report:
        raise InputError("A bundle holds one report. Leave --report out.")
    else:
        dossier = place.dossier()
        result.run("every file's checksum", lambda: integrity.damage_in_bundle(place, dossier))
        result.not_checked.append(
            "that the bundle equals the lake, whose checksums cover names that it replaces"
        )
    replay = Replay(dossier)
    result.run(
        "the chain from the report to its sources",
        lambda: integrity.breaks_in_chain(dossier),
        lambda: f" ({len(dossier.manifests)} manifests, {sum(1 for _ in dossier.pieces()):,} records)",
    )
    result.run("that no patient or site is on both sides of a fold", lambda: leaks.leaks_in_folds(dossier))
    result.run(
        "each fitted model's training set",
        lambda: leaks.leaks_in_training(dossier),
        lambda: f" ({sum(1 for _ in fitted_models(dossier)):,} models)",
    )
    result.run(
        "folds, heads, AUROCs, tests and verdicts, computed again",
        replay.differences,
        lambda: f" ({replay.tables} tables)",
    )
    result.unfinished += replay.skipped
    result.run("every number and word of the report", lambda: _check_report(place, dossier, result))
    result.not_checked.append("the report's pictures and a lake's catalog, beyond their checksums")
    done = {record.operation for record in dossier.pieces()}
    result.not_checked += [text for operation, text in _BEYOND_REACH.items() if operation in done]
    return result


def _lake_files(lake: Lake, dossier: Dossier) -> Iterator[str]:
    yield from integrity.damage_in_lake(lake, dossier)
    yield from integrity.damaged_snapshots(lake, dossier)


def _check_report(place: Lake | Bundle, dossier: Dossier, result: Verification) -> Iterator[str]:
    stored = dossier.manifest(None, REPORT_ASSET).files[REPORT_FILE].path
    page = (dossier.read(stored) if isinstance(place, Lake) else place.read(REPORT_FILE)).decode()
    if not dossier.brief.cohorts:
        result.unfinished.append("The report has no results. Mend and run the study, or give --report.")
    elif dossier.brief.layout != layout_digest():
        made_by = " or ".join(dossier.brief.libraries.get("sitesig", []))
        result.unfinished.append(
            f"Another sitesig ({made_by}) laid the report out. Use that one, or run the study again."
        )
    elif difference := first_other_words(page, render_report(dossier, dossier.brief, drawn=False)):
        yield f"{REPORT_FILE} {difference}."
    if isinstance(place, Bundle):
        for name, content in [
            (STUDY_FILE, study_text(dossier).encode()),
            *csv_copies(dossier),
            *figures_of(page),
        ]:
            if place.read(name) != content:
                yield f"{name} is not a true copy of the table, figure or settings that it stands for."
