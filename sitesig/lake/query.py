"""Reading the catalog."""

from typing import Any

import duckdb

from sitesig.errors import InputError, RunError
from sitesig.lake.store import Lake

CATALOG_FILE = "catalog.duckdb"
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


def query_catalog(lake: Lake, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The column names and rows of a query, which can change neither the catalog nor any other file."""
    catalog = lake.front / CATALOG_FILE
    if not catalog.exists():
        raise InputError(f"The lake {lake.root} has no catalog yet. Run the study first, with `sitesig run`.")
    config = {**OFFLINE, "enable_external_access": False}
    try:
        with duckdb.connect(catalog, read_only=True, config=config) as connection:
            result = connection.sql(query)
            if result is None:
                return [], []
            # Projecting makes repeated column names distinct, as the keys of a JSON row must be.
            result = result.select("*")
            return result.columns, result.fetchall()
    except (duckdb.IOException, duckdb.SerializationException) as error:
        raise RunError(f"{catalog} cannot be read ({error}). `sitesig run` makes it again.") from error
    except duckdb.Error as error:
        raise InputError(f"The query failed: {error}\n`SHOW TABLES` lists the tables.") from error
