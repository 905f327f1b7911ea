"""Every table's schema, declared once."""

from sitesig.lake.schema import Table
from sitesig.lake.tables import clinical, detection, models, results, slides

TABLES: tuple[Table, ...] = tuple(
    value
    for module in (clinical, slides, models, results, detection)
    for value in vars(module).values()
    if isinstance(value, Table)
)


def tables_of(asset: str) -> list[Table]:
    return [table for table in TABLES if table.asset == asset]
