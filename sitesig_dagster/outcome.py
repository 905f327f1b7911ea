"""What a run did, and a run that starts Dagster only if there may be something to do."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

from sitesig.pipeline.graph import select_assets, select_cohorts
from sitesig.pipeline.idle import IdleNote
from sitesig.study.file import Study


@dataclass
class RunOutcome:
    computed: int = 0
    reused: int = 0
    postponed: int = 0
    materialised: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)  # message -> exit code


def run_if_needed(study: Study, *, assets: Sequence[str], cohorts: Sequence[str]) -> RunOutcome:
    note = IdleNote(study, select_assets(study, assets), select_cohorts(study, cohorts))
    if said := note.recall():
        return RunOutcome(**said)
    from sitesig_dagster.runner import run_study

    outcome = run_study(study, assets=assets, cohorts=cohorts)
    if not outcome.failures and not outcome.postponed:
        note.keep(asdict(replace(outcome, computed=0, reused=outcome.computed + outcome.reused)))
    return outcome
