import dagster as dg

from sitesig.study.file import load_study
from sitesig_dagster.definitions import build_definitions
from tests.studies import edit_table, run, sql


def test_the_sensor_waits_for_a_copy_to_finish_and_then_asks_for_one_run(study, monkeypatch):
    definitions = build_definitions(load_study(study))
    sensor, cursor = definitions.resolve_sensor_def("local_files"), None

    def requests_at(seconds):
        nonlocal cursor
        monkeypatch.setattr("sitesig_dagster.refresh.time", lambda: seconds)
        tick = sensor.evaluate_tick(dg.build_sensor_context(cursor=cursor, definitions=definitions))
        cursor = tick.cursor
        return [request.partition_key for request in tick.run_requests]

    assert [requests_at(seconds) for seconds in (0, 60, 120)] == [[], ["demo"], []]
    for seconds in (200, 300, 400):
        with (study.parent / "slides/new.svs").open("ab") as copy:
            copy.write(b"more")
        assert requests_at(seconds) == []
    assert [requests_at(seconds) for seconds in (430, 460, 520)] == [[], ["demo"], []]


def test_changes_name_what_came_went_and_changed_and_outlast_a_run_with_nothing_new(study):
    assert sql(study, "FROM cohort_changes").empty
    edit_table(study, lambda table: table[1:].assign(noise="yes").replace({"Site F": "Site G"}))
    (study.parent / "slides/P002.svs").write_bytes(b"replaced")
    run(study)
    run(study)
    changes = sql(study, "FROM cohort_changes")
    names = changes.groupby(["kind", "change"]).name.agg(set).to_dict()
    assert names["patient", "removed"] == names["slide", "removed"] == {"P001"}
    assert names["patient", "changed"] == {f"P0{number}" for number in range(31, 37)}
    assert names["slide", "changed"] == {"P002"}
    labels = changes.query("kind == 'label' and change == 'changed'")
    assert set(zip(labels.outcome, labels.before, labels.after, strict=True)) == {("noise", "no", "yes")}
    assert set(changes.query("kind == 'verdict' and outcome == 'noise'").after) == {"not_assessable"}
