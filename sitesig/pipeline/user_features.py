"""The step that reads the user's own features."""

from pathlib import Path

import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import digest_value
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.models import FEATURE_COLUMNS, USER_FEATURES
from sitesig.parallel import stream_map
from sitesig.pipeline.scope import Scope


def read_user_features(scope: Scope) -> Record:
    study, cohort = scope.study, scope.cohort
    sources = {name: study.locate(place) for name, place in cohort.features.items()}
    tables = [study.existing(table, "tables") for table in cohort.tables] if sources else []
    named = sorted({name for outcome in cohort.labelled_columns for name in outcome.source_columns})
    settings = {"columns": cohort.columns, "named": named, "patterns": cohort.feature_columns}

    def digests() -> dict[str, str]:
        return {name: _digest(scope, name, path) for name, path in sources.items()} | {
            f"table {index}": scope.lake.digest(table) for index, table in enumerate(tables)
        }

    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.clinical.tables import read_table
        from sitesig.features.reading import read_features

        frames = {str(table): read_table(table) for table in tables}
        rows, columns = [pd.DataFrame()], [pd.DataFrame()]
        for name, path in sources.items():
            found = read_features(path, frames, cohort.columns, named=named, patterns=cohort.feature_columns)
            rows.append(_named_rows(path, found.rows).assign(condition=name, embedding=list(found.values)))
            columns.append(
                pd.DataFrame(found.columns.items(), columns=["name", "excluded_reason"]).assign(
                    condition=name
                )
            )
        if digests() != inputs:
            raise InputError("The features or tables changed while they were being read. Run again.")
        return {USER_FEATURES: pd.concat(rows), FEATURE_COLUMNS: pd.concat(columns)}

    inputs = digests()
    return scope.derive("user_features", 1, make, inputs=inputs, settings=settings if sources else {})


def _digest(scope: Scope, name: str, path: Path) -> str:
    from sitesig.features.reading import feature_files

    if not path.exists():
        raise InputError(f"{scope.study.path}: `features` names {path}, but there is no such file or folder.")
    files, digests = feature_files(path), {}
    for file, digest in zip(files, stream_map(scope.lake.digest, files), strict=True):
        digests[file.relative_to(path).as_posix()] = digest
        if len(files) > 1:
            scope.report_progress(f"checking {name}", len(digests), len(files))
    return digest_value(digests)


def _named_rows(path: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that name no slide are named after their patient, and numbered if that patient has several."""
    number = rows.groupby("patient", dropna=False).cumcount()
    stand_in = rows["patient"].astype("str").fillna("no identifier") + number.map(
        lambda n: f" ({n + 1})" if n else ""
    )
    names = rows["slide"].astype("str").fillna(stand_in)
    if names.duplicated().any():
        raise InputError(
            f"{path} has several rows for the slide '{names[names.duplicated()].iloc[0]}'. "
            "Give one row for each slide or patient, such as the mean of its tiles."
        )
    return rows.assign(slide=names)
