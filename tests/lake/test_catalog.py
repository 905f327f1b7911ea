import resource

import pytest

from sitesig.lake.catalog import publish_catalog
from sitesig.lake.tables.clinical import PATIENTS
from sitesig.pipeline.scope import Scope
from sitesig.study.file import load_study
from tests.studies import sql


def test_a_disk_with_room_for_the_log_but_not_the_tables_leaves_the_old_catalog(study):
    scope, limits = Scope(load_study(study), "demo"), resource.getrlimit(resource.RLIMIT_FSIZE)
    contents, before = {PATIENTS: {"demo": scope.file(PATIENTS)}}, set(scope.lake.root.iterdir())
    with pytest.raises(OSError, match=r"catalog\.duckdb"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            publish_catalog(scope.lake, "new", contents)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(sql(study, "FROM patients")) == 36
    assert set(scope.lake.root.iterdir()) == before
