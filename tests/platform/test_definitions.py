import dagster as dg

from sitesig.lake.tables import tables_of
from sitesig.pipeline.graph import select_assets
from sitesig.study.file import load_study
from sitesig_dagster.definitions import build_definitions
from tests.platform.serving import history


def test_every_asset_is_described_and_partitioned_by_cohort(finished_study):
    definitions = build_definitions(load_study(finished_study))
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert len(specs) >= 19
    for name, spec in specs.items():
        assert spec.description
        assert (spec.partitions_def is None) == (name in ("study_summary", "bias_report", "catalog"))
        assert ("dagster/column_schema" in spec.metadata) == (name not in ("bias_report", "catalog"))
        for sources in getattr(spec.metadata.get("dagster/column_lineage"), "deps_by_column", {}).values():
            for source in sources:
                assert source.column_name in tables_of(source.asset_key.to_user_string())[0].column_names
        assert ("dagster/column_lineage" in spec.metadata) == bool(spec.deps and tables_of(name))
        assert all(specs[dep.asset_key.to_user_string()].group_name <= spec.group_name for dep in spec.deps)


def test_a_run_is_in_the_history_with_row_counts_and_data_versions(finished_study):
    with history(finished_study) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True, True]
        events = instance.get_latest_materialization_events(instance.get_asset_keys())
    made = {key.to_user_string(): event.asset_materialization for key, event in events.items()}
    assert set(made) == select_assets(load_study(finished_study), [])
    assert made["slide_qc"].metadata["dagster/row_count"].value == 36
    for name, materialisation in made.items():
        assert "preview" in materialisation.metadata
        assert materialisation.tags["dagster/data_version_is_user_provided"] == "true"
        assert ("dagster/row_count" in materialisation.metadata) == bool(tables_of(name))


def test_a_selection_brings_what_it_needs_and_no_more(finished_study):
    assert select_assets(load_study(finished_study), ["fold_assignments"]) == {
        "clinical_sources",
        "patients",
        "fold_assignments",
        "user_features",
    }


def test_telemetry_is_off_even_in_a_folder_whose_name_looks_like_a_pattern(study):
    assert "[" in str(study)
    with history(study) as instance:
        assert not instance.telemetry_enabled
