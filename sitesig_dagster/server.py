"""Dagster's UI for one study, with its report beside it and, unless it is read-only, its daemon."""

import os
import signal
from contextlib import ExitStack

import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.webserver import DagsterWebserver
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from sitesig.lineage.dossier import REPORT_FILE
from sitesig.study.file import Study
from sitesig_dagster.assets.metadata import REPORT_ROUTE
from sitesig_dagster.daemon import start_daemon
from sitesig_dagster.instance import dagster_home, empty_folder, open_instance, write_workspace

LOOPBACK = "127.0.0.1"
# A lake may be someone else's, so its page gets an origin of its own, and no way to reach the UI's.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'"
)


def serve(study: Study, port: int, *, read_only: bool) -> None:
    home = dagster_home(study)
    workspace = write_workspace(study, home)
    os.environ |= {"DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1"}
    os.chdir(empty_folder())

    def report(request: Request) -> Response:
        path = study.open_lake().front / REPORT_FILE
        if not path.is_file():
            return PlainTextResponse("There is no report yet. Materialise bias_report.", 404)
        return FileResponse(
            path, headers={"Content-Security-Policy": _REPORT_POLICY, "Cache-Control": "no-cache"}
        )

    with ExitStack() as stack:
        instance = stack.enter_context(open_instance(home))
        target = WorkspaceFileTarget(paths=[str(workspace)])
        context = WorkspaceProcessContext(
            instance, target, read_only=read_only, code_server_log_level="WARNING"
        )
        app = DagsterWebserver(stack.enter_context(context)).create_asgi_app()
        app.router.routes.insert(0, Route(REPORT_ROUTE, report))
        # Another name for this address would be a web page's, not the user's.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
        # Uvicorn passes the signal on when it has stopped, and the daemon must still be stopped then.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if not read_only:
            stack.enter_context(start_daemon(workspace))
        uvicorn.run(app, host=LOOPBACK, port=port, log_level="warning", timeout_graceful_shutdown=2)
