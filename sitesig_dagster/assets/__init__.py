"""The steps of `sitesig.pipeline.graph` as Dagster assets."""
