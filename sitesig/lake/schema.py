"""How a table is declared, and the one way that tables are written and read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

TEXT = pa.string()
INTEGER = pa.int64()
NUMBER = pa.float64()
FLAG = pa.bool_()
VECTOR = pa.list_(pa.float32())


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    description: str


@dataclass(frozen=True)
class Table:
    """A table, and the asset that publishes it."""

    name: str
    asset: str
    description: str
    columns: tuple[Column, ...]

    @property
    def file_name(self) -> str:
        return f"{self.name}.parquet"

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, column.type) for column in self.columns])

    def write(self, frame: pd.DataFrame, path: Path | BinaryIO) -> None:
        """Write the declared columns, and no pandas metadata: equal rows give equal bytes."""
        rows = self.schema.empty_table()
        if len(frame):
            arrays = [_as_array(frame[column.name], column.type) for column in self.columns]
            rows = pa.Table.from_arrays(arrays, schema=self.schema)
        pq.write_table(rows, path, compression="zstd")


def _as_array(values: pd.Series, kind: pa.DataType) -> pa.Array:
    # A column of nothing but NaN is float, whatever it would have held.
    return pa.nulls(len(values), kind) if values.isna().all() else pa.array(values, kind, from_pandas=True)


def read_frame(path: Path | BinaryIO, columns: list[str] | None = None) -> pd.DataFrame:
    with pq.ParquetFile(path) as file:
        frame = file.read(columns).to_pandas()
    # pandas cannot merge two empty columns of Arrow text, which is how it holds `str`.
    return frame if len(frame) else frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))


def count_rows(path: Path) -> int:
    return pq.read_metadata(path).num_rows


def rows_of(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Plain rows, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
