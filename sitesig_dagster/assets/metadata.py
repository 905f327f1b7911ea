"""What Dagster is told about an asset: its schema up front, and counts and a preview once it is made."""

import math
from collections.abc import Mapping
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from sitesig.lake.records import Manifest
from sitesig.lake.schema import VECTOR, Table, count_rows
from sitesig.lake.tables import tables_of
from sitesig.lineage.dossier import REPORT_ASSET
from sitesig.pipeline.report import current_report
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.step import Step
from sitesig.pipeline.summary import CATALOGUED
from sitesig_dagster.assets.column_lineage import column_lineage

ACTION, COMPUTED, REUSED, POSTPONED = "action", "computed", "reused", "to try again"
REPORT_ROUTE = "/report"
_VERDICT_COLUMNS = ["cohort", "outcome", "verdict", "auroc_standard", "auroc_preserved", "auroc_within_site"]
_PREVIEW_ROWS = 8


def definition_metadata(asset: str, step_of: Mapping[str, Step]) -> dict[str, Any]:
    lineage = column_lineage(asset, step_of)
    return _schemas(asset) | ({"dagster/column_lineage": lineage} if lineage else {})


def _schemas(asset: str) -> dict[str, Any]:
    """The asset's first table stands where Dagster shows a schema; its others go by their names."""
    return {
        f"{table.name} columns" if index else "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(column.name, str(column.type), column.description) for column in table.columns]
        )
        for index, table in enumerate(tables_of(asset))
    }


def piece_counts(scope: Scope) -> dict[str, int]:
    computed = sum(scope.pieces.values())
    return {COMPUTED: computed, REUSED: len(scope.pieces) - computed} | (
        {POSTPONED: scope.postponed} if scope.postponed else {}
    )


def result_metadata(scope: Scope, manifest: Manifest) -> dict[str, Any]:
    metadata: dict[str, Any] = {"manifest": manifest.version}
    for index, table in enumerate(tables_of(manifest.asset)):
        path = scope.lake.path(manifest.files[table.file_name].path)
        metadata[f"{table.name} rows" if index else "dagster/row_count"] = count_rows(path)
        if index == 0:
            metadata["preview"] = _preview(table, pq.ParquetFile(path))
    if manifest.asset == REPORT_ASSET:
        verdicts = _records(_VERDICT_COLUMNS, current_report(scope.study)[1])
        metadata = {"open the report": dg.MetadataValue.url(REPORT_ROUTE), "preview": verdicts, **metadata}
    elif not tables_of(manifest.asset):
        tables = [{"table": table.name, "holds": table.description} for table in CATALOGUED]
        metadata["preview"] = _records(["table", "holds"], tables)
    for name, file in manifest.files.items():
        metadata[name] = dg.MetadataValue.path(scope.lake.path(file.path))
    return metadata


def _preview(table: Table, parquet: pq.ParquetFile) -> dg.MetadataValue:
    columns = [column.name for column in table.columns if column.type != VECTOR]
    with parquet:
        first = next(parquet.iter_batches(_PREVIEW_ROWS, columns=columns), None)
    return _records(columns, [] if first is None else first.to_pylist())


def _records(columns: list[str], rows: list[dict[str, Any]]) -> dg.MetadataValue:
    records = [dg.TableRecord({name: _cell(row[name]) for name in columns}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in columns]))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.4g}") if math.isfinite(value) else None
    return value
