import os
import re
import shutil
import signal
from pathlib import Path

import httpx
import pytest

from tests.clinical.mock_services import RUNNING_PORTS


@pytest.fixture(autouse=True)
def only_the_mock_is_reachable(monkeypatch):
    """A request for anything else, such as a default address, fails before a connection is made."""
    send = httpx.HTTPTransport.handle_request

    def guarded(transport, request):
        if request.url.host != "127.0.0.1" or request.url.port not in RUNNING_PORTS:
            pytest.fail(f"a test asked for {request.url}, which is not a mock of its own")
        return send(transport, request)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="session", autouse=True)
def _private_state(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A shell's background job ignores it, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files, with `images/` and `clinical/`."""
    folder = os.environ.get("SITESIG_TEST_DATA")
    if not folder:
        pytest.skip("SITESIG_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def finished_study(tmp_path_factory):
    """A small study that has been run. Tests only read it."""
    from tests.studies import run, write_small_study

    path = write_small_study(tmp_path_factory.mktemp("finished"))
    run(path)
    return path


@pytest.fixture
def study(finished_study, tmp_path):
    """A copy of the finished study, lake included, for a test to change."""
    return shutil.copytree(finished_study.parent, tmp_path / "my study [1]") / finished_study.name


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium")
    if not path:
        pytest.skip("chromium is not on the PATH")
    return path


@pytest.fixture
def page(chromium):
    from playwright.sync_api import sync_playwright

    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page
        browser.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has all that the tests need, so a skip there means a broken set-up."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr}"
    return report
