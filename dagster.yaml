# Read by `dagster dev` when it is started in this folder without DAGSTER_HOME.
telemetry:
  enabled: false
nux:
  enabled: false
