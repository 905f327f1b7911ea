"""`sitesig lineage`: what a result rests on, and which models saw a patient."""

from pathlib import Path
from typing import Any

from sitesig.errors import InputError
from sitesig.lake.store import Lake
from sitesig.lake.tables import TABLES
from sitesig.lake.tables.clinical import EXCLUSIONS, PATIENTS
from sitesig.lineage.dossier import REPORT_ASSET, Dossier
from sitesig.lineage.roles import fitted_models
from sitesig.lineage.walk import describe_lineage
from sitesig.review.opening import locate
from sitesig.settings import suggest


def _open(place: str | Path, asset: str | None, cohort: str | None) -> Dossier:
    """In a lake, from the asset's current manifests; without an asset, from every current manifest."""
    found = locate(place)
    if isinstance(found, Lake):
        current = {version: found.manifest(version) for version in found.current_versions()}
        known = [one for one in current.values() if one]
        roots = [one.version for one in known if one.asset == asset] or list(current)
        dossier = Dossier.of_lake(found, roots)
        # Where two states of an asset are reached, the current one is meant.
        dossier = (
            dossier if asset else Dossier({one.version: one for one in known}, dossier.record, dossier.read)
        )
    else:
        dossier = found.dossier()
    if not dossier.manifests:
        raise InputError(f"{place} has no results yet. Run the study first.")
    if cohort and cohort not in dossier.cohorts():
        raise InputError(
            f"There are no results for a cohort '{cohort}'. {suggest(cohort, dossier.cohorts())}"
        )
    return dossier


def trace_asset(place: str | Path, asset: str | None = None, cohort: str | None = None) -> dict[str, Any]:
    """`asset` may also be one of an asset's tables."""
    asset = next((table.asset for table in TABLES if table.name == asset), asset or REPORT_ASSET)
    dossier = _open(place, asset, cohort)
    if asset not in (made := sorted({name for _, name in dossier.versions})):
        raise InputError(f"There is no materialised asset '{asset}'. {suggest(asset, made)}")
    return describe_lineage(dossier, asset, [None, *([cohort] if cohort else dossier.cohorts())])


def trace_patient(place: str | Path, patient: str, cohort: str | None = None) -> dict[str, Any]:
    dossier = _open(place, None, cohort)
    cohorts = [one for one in ([cohort] if cohort else dossier.cohorts()) if dossier.has(PATIENTS, one)]
    exclusions, known = [], set()
    for name in cohorts:
        rows = dossier.frame(EXCLUSIONS, name).assign(cohort=name)
        known |= {*dossier.frame(PATIENTS, name)["patient"], *rows["patient"].dropna()}
        exclusions += rows[rows["patient"] == patient].to_dict("records")
    if patient not in known:
        raise InputError(f"There is no patient '{patient}'. {suggest(patient, sorted(known))}")
    models = [
        {key: value for key, value in vars(model).items() if not isinstance(value, frozenset)}
        | {"role": role}
        for model in fitted_models(dossier)
        for role, side in (("trained", model.trained_on), ("tested", model.tested_on))
        if patient in side and model.cohort in cohorts
    ]
    return {"models": models, "exclusions": exclusions}
