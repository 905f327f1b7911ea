# For `dagster dev -w workspace.yaml`. It loads the study named by SITESIG_STUDY, or else ./study.yaml,
# or else the demo.
load_from:
  - python_module:
      module_name: sitesig_dagster.workspace
      location_name: sitesig
