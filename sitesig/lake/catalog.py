"""The DuckDB catalog: built aside and published by rename, so that a reader never blocks a run."""

import errno
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq

from sitesig.atomic import read_json, replacing, write_json
from sitesig.lake.query import CATALOG_FILE, OFFLINE
from sitesig.lake.records import StoredFile
from sitesig.lake.schema import Table
from sitesig.lake.store import Lake

# For each table, its file in each cohort; None stands for the whole study.
Contents = Mapping[Table, Mapping[str | None, StoredFile]]


def publish_catalog(lake: Lake, fingerprint: str, contents: Contents) -> bool:
    """Bring the catalog up to date, and say whether that took any work."""
    catalog, note = lake.front / CATALOG_FILE, lake.front / "catalog.json"
    with lake.lock("catalog"):
        if catalog.exists() and read_json(note) == {
            "fingerprint": fingerprint,
            "sha256": lake.digest(catalog),
        }:
            return False
        try:
            with replacing(catalog) as temporary:
                _build(temporary, lake, contents)
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            raise OSError(errno.EIO, str(error).splitlines()[0], str(catalog)) from error
        write_json(note, {"fingerprint": fingerprint, "sha256": lake.digest(catalog)})
    return True


def _build(path: Path, lake: Lake, contents: Contents) -> None:
    try:
        with duckdb.connect(path, config=OFFLINE) as connection:
            for table, files in contents.items():
                _load(connection, lake, table, files)
            # Closing would do this too, but on a full disk it would fail in silence and leave no tables.
            connection.execute("CHECKPOINT")
    finally:
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)


def _load(
    connection: duckdb.DuckDBPyConnection, lake: Lake, table: Table, files: Mapping[str | None, StoredFile]
) -> None:
    cohort_column = "" if "cohort" in table.column_names else "CAST($cohort AS VARCHAR) AS cohort,"
    select = f"SELECT {cohort_column} * FROM incoming"

    def run(statement: str, rows: Any, cohort: str | None) -> None:
        connection.register("incoming", rows)
        connection.execute(f"{statement} {select}", {"cohort": cohort} if cohort_column else None)

    run(f'CREATE TABLE "{table.name}" AS', table.schema.empty_table(), None)
    for cohort, file in files.items():
        # Read through Arrow: DuckDB would take brackets in the lake's path for a pattern.
        with pq.ParquetFile(lake.path(file.path)) as parquet:
            run(f'INSERT INTO "{table.name}"', parquet.read(), cohort)
