import pytest

from tests.clinical.mock_services import MockServices
from tests.clinical.records import generated_records


@pytest.fixture
def mock():
    with MockServices(generated_records()) as running:
        yield running
