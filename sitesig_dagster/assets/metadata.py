"""What Dagster is told about an asset: its schema up front, and counts and a preview once it is made."""

import math
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from sitesig.lake.records import Manifest
from sitesig.lake.schema import VECTOR, Table, count_rows
from sitesig.lake.tables import tables_of
from sitesig.pipeline.scope import Scope

ACTION, COMPUTED, REUSED = "action", "computed", "reused"
_PREVIEW_ROWS = 8


def schema_metadata(asset: str) -> dict[str, Any]:
    """The asset's first table stands where Dagster shows a schema; its others go by their names."""
    return {
        f"{table.name} columns" if index else "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(column.name, str(column.type), column.description) for column in table.columns]
        )
        for index, table in enumerate(tables_of(asset))
    }


def piece_counts(scope: Scope) -> dict[str, int]:
    computed = sum(scope.pieces.values())
    return {COMPUTED: computed, REUSED: len(scope.pieces) - computed}


def result_metadata(scope: Scope, manifest: Manifest) -> dict[str, Any]:
    metadata: dict[str, Any] = {"manifest": manifest.version}
    for index, table in enumerate(tables_of(manifest.asset)):
        path = scope.lake.path(manifest.files[table.file_name].path)
        metadata[f"{table.name} rows" if index else "dagster/row_count"] = count_rows(path)
        if index == 0:
            metadata["preview"] = _preview(table, pq.ParquetFile(path))
    for name, file in manifest.files.items():
        metadata[name] = dg.MetadataValue.path(scope.lake.path(file.path))
    return metadata


def _preview(table: Table, parquet: pq.ParquetFile) -> dg.MetadataValue:
    columns = [column.name for column in table.columns if column.type != VECTOR]
    with parquet:
        first = next(parquet.iter_batches(_PREVIEW_ROWS, columns=columns), None)
    rows = [] if first is None else first.to_pylist()
    records = [dg.TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in columns]))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.4g}") if math.isfinite(value) else None
    return value
