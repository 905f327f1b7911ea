"""The step that pins every cohort's results, and draws the report from them."""

import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from sitesig.atomic import replacing
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, StoredFile, library_versions
from sitesig.lake.store import Draft
from sitesig.lake.tables import TABLES
from sitesig.lake.tables.results import COHORT_STATUS, OUTCOME_BIAS
from sitesig.lineage.brief import Brief, CohortBrief, without_paths
from sitesig.lineage.dossier import REPORT_ASSET, REPORT_FILE, Dossier
from sitesig.pipeline.checks import CHECKS
from sitesig.pipeline.examples import draw_examples
from sitesig.pipeline.scope import Scope
from sitesig.report import layout_digest
from sitesig.study.file import Study
from sitesig.study.settings import StudySettings

_DECIDE_NO_RESULT = {"lake", "execution", "services", "offline", "refresh"}


def write_report(scope: Scope) -> Record:
    complete = _complete_cohorts(scope)
    pinned = [
        scope.manifest(asset, cohort).version
        for cohort in (*complete, None)
        for asset in dict.fromkeys(table.asset for table in TABLES)
        if scope.why_outdated(cohort, asset) is None
    ]
    shown = {
        key: getattr(scope.settings, key)
        for key in StudySettings.model_fields
        if key not in _DECIDE_NO_RESULT
    }
    study = without_paths(scope.study.settings.model_dump(mode="json", include=set(shown)))
    if not scope.settings.model.fine_tunes:
        del study["model"]["finetune"]
    cohorts = {name: _brief_cohort(scope, name) for name in complete}
    layout = layout_digest()

    def make(draft: Draft) -> None:
        from sitesig.report.page import render_report

        dossier = Dossier.of_lake(scope.lake, pinned)
        libraries, devices = _what_ran(replace(dossier, record=scope.lake.record))  # read once, and not kept
        brief = Brief(study=study, cohorts=cohorts, libraries=libraries, devices=devices, layout=layout)
        draft.file(REPORT_FILE).write_text(render_report(dossier, brief), encoding="utf-8")
        draft.facts = brief.model_dump()

    inputs = {"manifests": digest_value(pinned), "cohorts": digest_value(cohorts), "layout": layout}
    record = scope.once(Work(REPORT_ASSET, 2, inputs, study), make)
    if complete and not scope.dry:
        _show(scope, record.files[REPORT_FILE])
    return record


def _show(scope: Scope, page: StoredFile) -> None:
    """An equal copy is left alone: a new one would cost the next run its knowledge that nothing changed."""
    latest = scope.lake.front / REPORT_FILE
    if not latest.exists() or scope.lake.digest(latest) != page.sha256:
        with replacing(latest) as temporary:
            shutil.copyfile(scope.path(page), temporary)


def _complete_cohorts(scope: Scope) -> list[str]:
    status = scope.frame(COHORT_STATUS)
    return list(status.loc[status["missing_reason"].isna(), "cohort"])


def _brief_cohort(study_scope: Scope, name: str) -> CohortBrief:
    scope = study_scope.of_cohort(name)
    checks = [check for check in CHECKS if scope.why_outdated(name, check.asset) is None]
    warnings = [check.describe(offenders) for check in checks if (offenders := check.find_offenders(scope))]
    return CohortBrief(conditions=scope.conditions, warnings=warnings, examples=draw_examples(scope))


def _what_ran(dossier: Dossier) -> tuple[dict[str, list[str]], list[str]]:
    versions, devices = defaultdict(set, {name: {one} for name, one in library_versions().items()}), set()
    for record in dossier.pieces():
        devices.add(record.device)
        for name, version in record.libraries.items():
            versions[name].add(version)
    return {name: sorted(used) for name, used in versions.items()}, sorted(devices)


def current_report(study: Study) -> tuple[Path | None, list[dict[str, Any]]]:
    """The current report's path, if any cohort is in it, and the headline rows of `outcome_bias`."""
    scope = Scope(study, None)
    complete, rows = _complete_cohorts(scope), []
    for cohort in complete:
        outcomes = scope.frame(OUTCOME_BIAS, cohort)
        headline = outcomes[outcomes["condition"] == scope.of_cohort(cohort).conditions[0]]
        rows += [{"cohort": cohort, **row} for row in headline.to_dict("records")]
    return scope.path(scope.manifest(REPORT_ASSET).files[REPORT_FILE]) if complete else None, rows
