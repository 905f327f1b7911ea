"""The platform: sitesig's steps as Dagster assets, and the command line."""
