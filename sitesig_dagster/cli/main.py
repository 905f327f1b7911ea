"""The `sitesig` command."""

import atexit
import gc
import sys
import warnings

import typer

from sitesig.errors import explain
from sitesig_dagster.cli import audit, folds, predict, review, run, sql, start, ui, worker
from sitesig_dagster.interrupts import resending_lost_interrupts

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="How much of a pathology model's accuracy survives at a site it has never seen.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(start.demo, start.init, run.run, ui.ui, sql.sql),
    *(folds.folds, audit.audit, predict.predict),
    *(review.lineage, review.export, review.verify, review.clean),
    worker.worker,
):
    app.command()(command)


@app.callback()
def _around_every_command(context: typer.Context) -> None:
    # Not in `main`, since Typer replaces the exception hook as it starts.
    context.with_resource(resending_lost_interrupts())


def main() -> None:
    # Imports and plans make millions of lasting objects, which the collector need not keep visiting.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except Exception as error:
        known = explain(error)
        if known is None:
            raise
        print(f"Error: {known}", file=sys.stderr)
        sys.exit(known.exit_code)
