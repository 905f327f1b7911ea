import httpx
import pytest

from tests.clinical.mock_services import RUNNING_PORTS, MockServices
from tests.clinical.records import generated_records


@pytest.fixture(autouse=True)
def only_the_mock_is_reachable(monkeypatch):
    """A request for anything else, such as a default address, fails before a connection is made."""
    send = httpx.HTTPTransport.handle_request

    def guarded(transport, request):
        if request.url.host != "127.0.0.1" or request.url.port not in RUNNING_PORTS:
            pytest.fail(f"a test asked for {request.url}, which is not a mock of its own")
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", guarded)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def mock():
    with MockServices(generated_records()) as running:
        yield running
