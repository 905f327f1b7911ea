"""Libraries that would let a short file pass for a whole one."""

import resource
from contextlib import contextmanager

import numpy as np
import pytest

from sitesig.arrays import write_array
from sitesig.lake.catalog import publish_catalog
from sitesig.lake.tables.clinical import PATIENTS
from sitesig.models.prepared import GRAPH, WEIGHTS, write_twin
from sitesig.models.runtime import import_openvino
from sitesig.pipeline.scope import Scope
from sitesig.study.file import load_study
from tests.studies import sql, write_onnx_encoder


@contextmanager
def no_file_beyond(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_room_for_duckdbs_log_but_not_its_tables_leaves_the_old_catalog(study):
    scope = Scope(load_study(study), "demo")
    contents, before = {PATIENTS: {"demo": scope.file(PATIENTS)}}, set(scope.lake.root.iterdir())
    with pytest.raises(OSError, match=r"catalog\.duckdb"), no_file_beyond(100_000):
        publish_catalog(scope.lake, "new", contents)
    assert len(sql(study, "FROM patients")) == 36
    assert set(scope.lake.root.iterdir()) == before


def test_an_array_that_loses_its_last_block_is_an_error(tmp_path):
    with pytest.raises(OSError, match="too large"), no_file_beyond(6000):
        write_array(tmp_path / "a.npy", np.ones((3, 512), np.float32))


def test_a_network_that_loses_its_last_bytes_is_an_error(tmp_path):
    write_onnx_encoder(tmp_path / "a.onnx")
    twin = import_openvino().Core().read_model(tmp_path / "a.onnx")
    write_twin(twin, tmp_path.joinpath)
    for size in [(tmp_path / name).stat().st_size for name in (GRAPH, WEIGHTS)]:
        with pytest.raises(OSError, match="disk may be full"), no_file_beyond(size - 20):
            write_twin(twin, tmp_path.joinpath)
