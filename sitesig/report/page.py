"""The report as one HTML file that needs no network."""

import base64
import hashlib
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from sitesig.lineage.brief import Brief
from sitesig.lineage.dossier import Dossier
from sitesig.report import accuracy_figures, wording
from sitesig.report.canvas import styled
from sitesig.report.cohort import cohort_view
from sitesig.report.contents import Results
from sitesig.report.detection import detection_view
from sitesig.report.trail import anchors, trail_view
from sitesig.study.settings import StudySettings

_FIGURE_6_CONDITION = "grayscale"


def render_report(dossier: Dossier, brief: Brief, *, drawn: bool = True) -> str:
    settings, study = StudySettings.model_validate(brief.study), Results.of(dossier, None, drawn=drawn)
    with styled():
        cohorts = [
            cohort_view(name, Results.of(dossier, name, drawn=drawn), own, settings)
            | {"at": anchors(dossier, name)}
            for name, own in brief.cohorts.items()
        ]
        drops = study.draw(accuracy_figures.drops, _drops(cohorts))
        detection = detection_view(study)
    script = (Path(__file__).parent / "templates/report.js").read_text(encoding="utf-8")
    return (
        _environment()
        .get_template("report.html")
        .render(
            study=study,
            at=anchors(dossier, None),
            brief=brief,
            settings=settings,
            cohorts=cohorts,
            drops=drops,
            detection=detection,
            trail=trail_view(dossier),
            verdicts=wording.VERDICTS,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _drops(cohorts: list[dict]) -> pd.DataFrame:
    parts = [pd.DataFrame()]
    for cohort in cohorts:
        rows = cohort["tables"]["outcome_bias"].dropna(subset="q_paper_drop")
        parts.append(
            rows[rows["condition"].isin([cohort["condition"], _FIGURE_6_CONDITION])].assign(
                cohort=cohort["name"]
            )
        )
    return pd.concat(parts)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("sitesig.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "decimal": wording.decimal,
        "probability": wording.probability,
        "percent": wording.percent,
        "number": wording.count,
        "some": wording.some,
        "rows": lambda frame: frame.to_dict("records"),
    }
    environment.tests["missing"] = wording.is_missing
    return environment
