"""Turns a step of the pipeline into Dagster assets: one op, or a plan → map → collect graph."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from sitesig.lake.records import Record
from sitesig.pipeline.fan_out import Attempts, Batch, FanOut
from sitesig.pipeline.progress import Listener, listening
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.step import Step
from sitesig_dagster.assets.metadata import ACTION, definition_metadata, piece_counts, result_metadata
from sitesig_dagster.execution import ON_A_GPU
from sitesig_dagster.resources.study import StudyResource


def build_assets(
    step: Step, group: str, cohorts: dg.PartitionsDefinition, step_of: Mapping[str, Step]
) -> dg.AssetsDefinition:
    outs = {
        name: dg.AssetOut(
            dagster_type=dg.Nothing, description=text, metadata=definition_metadata(name, step_of)
        )
        for name, text in step.assets.items()
    }
    shared: dict[str, Any] = {
        "name": step.name,
        "outs": outs,
        "group_name": group,
        "partitions_def": cohorts if step.per_cohort else None,
    }
    run = step.run
    if isinstance(run, FanOut):
        return _fan_out_graph(step, run, shared)

    @dg.multi_asset(deps=step.after, **shared)
    def one_op(context: dg.AssetExecutionContext, study: StudyResource) -> Iterator[dg.Output]:
        with _scope(step, context.op_execution_context, study) as scope:
            outputs = _publish(step, scope, run(scope))
        yield from outputs

    return one_op


def _scope(step: Step, context: dg.OpExecutionContext, study: StudyResource) -> Any:
    cohort = context.partition_key if step.per_cohort else None
    return study.scope(cohort, context.run_id, producing=list(step.assets))


def _publish(step: Step, scope: Scope, record: Record) -> list[dg.Output]:
    outputs = []
    for asset in step.assets:
        metadata = result_metadata(scope, scope.publish(asset, record))
        if asset == step.name:
            metadata |= piece_counts(scope)
        outputs.append(dg.Output(None, asset, metadata, dg.DataVersion(record.fingerprint)))
    return outputs


def _fan_out_graph(step: Step, fan_out: FanOut, shared: dict[str, Any]) -> dg.AssetsDefinition:
    # The plan goes there too, since it pins the precision of the machine that it runs on.
    placement = ON_A_GPU if step.gpu else {}

    @dg.op(
        name=f"{step.name}_plan",
        ins={name: dg.In(dg.Nothing) for name in step.after},
        out=dg.DynamicOut(),
        **placement,
    )
    def plan(context: dg.OpExecutionContext, study: StudyResource) -> Iterator[dg.DynamicOutput]:
        """Emit the work that the lake does not hold yet, in batches."""
        with _scope(step, context, study) as scope, listening(Listener(context.log.info)):
            batches = fan_out.missing_batches(scope)
        for index, batch in enumerate(batches):
            yield dg.DynamicOutput(batch, mapping_key=f"{index:05d}", metadata={"tasks": len(batch.tasks)})

    @dg.op(name=f"{step.name}_map", out=dg.Out(dict), **placement)
    def compute(context: dg.OpExecutionContext, study: StudyResource, batch: Batch) -> Attempts:
        """Compute one batch."""
        with _scope(step, context, study) as scope:
            attempts = fan_out.run_batch(scope, batch)
        context.add_output_metadata({ACTION: fan_out.action, "done": len(batch.tasks), "of": batch.total})
        return attempts

    @dg.op(name=f"{step.name}_collect", out={name: dg.Out(dg.Nothing) for name in step.assets})
    def collect(context: dg.OpExecutionContext, study: StudyResource, batches: list) -> Iterator[dg.Output]:
        """Gather all of the work, new and old, into tables."""
        attempts = {name: failure for batch in batches for name, failure in batch.items()}
        with _scope(step, context, study) as scope:
            outputs = _publish(step, scope, fan_out.finish(scope, attempts))
        yield from outputs

    @dg.graph_multi_asset(ins={name: dg.AssetIn(dagster_type=dg.Nothing) for name in step.after}, **shared)
    def graph(**upstream: Any) -> Any:
        outputs = collect(plan(**upstream).map(compute).collect())
        return dict(zip(step.assets, outputs, strict=True)) if len(step.assets) > 1 else outputs

    return graph
