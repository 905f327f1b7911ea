"""The study, and through it the lake, as a Dagster resource."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import dagster as dg

from sitesig.errors import InputError, RunError, explain
from sitesig.lake.tables.clinical import CLINICAL_SOURCES
from sitesig.pipeline.scope import Scope
from sitesig.study.file import load_study

EXIT_CODE = "exit_code"


class StudyResource(dg.ConfigurableResource):
    """Each step reads the study file afresh, so only a change of cohorts needs a reload."""

    path: str

    @contextmanager
    def scope(self, cohort: str | None, run: str, *, producing: Sequence[str] = ()) -> Iterator[Scope]:
        """A step's scope. If the step fails, its assets' earlier state no longer passes for current."""
        scope = None
        try:
            study = load_study(self.path)
            if cohort is not None and cohort not in study.settings.cohorts:
                raise InputError(f"{self.path} no longer has the cohort '{cohort}'. Reload the definitions.")
            scope = Scope(study, cohort, run)
            yield scope
        except Exception as error:
            known = explain(error)
            # A service that does not answer says nothing against the dated snapshots that the lake holds.
            if scope and not (isinstance(error, RunError) and CLINICAL_SOURCES.asset in producing):
                for asset in producing:
                    scope.lake.withdraw(cohort, asset)
            if known is None:
                raise
            raise dg.Failure(str(known), {EXIT_CODE: known.exit_code}, allow_retries=False) from None
