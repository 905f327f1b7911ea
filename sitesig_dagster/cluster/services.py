"""The broker and Dagster's database. Their addresses hold passwords, so they reach no file or log."""

import os
from collections.abc import Collection
from typing import Any

from sitesig.errors import InputError, RunError

BROKER_VARIABLE, DATABASE_VARIABLE = "SITESIG_BROKER_URL", "SITESIG_POSTGRES_URL"
CPU_QUEUE, GPU_QUEUE = "cpu", "gpu"
CELERY_SETTINGS: dict[str, Any] = {
    "task_default_queue": CPU_QUEUE,
    # The default is an hour, after which a step that is still running would be handed out again.
    "broker_transport_options": {"max_retries": 3, "visibility_timeout": 60},
}
_PATIENCE_SECONDS = 5


def address(variable: str) -> str:
    if not os.environ.get(variable):
        raise InputError(f"{variable} is not set. Load the file `env` that deploy/services.sh wrote.")
    return os.environ[variable]


def require_services() -> None:
    import psycopg2
    import redis

    broker, database = address(BROKER_VARIABLE), address(DATABASE_VARIABLE).partition("://")[2]
    # Dagster brings this driver, and SQLAlchemy would look for another.
    os.environ[DATABASE_VARIABLE] = f"postgresql+psycopg2://{database}"
    remedy = "Check that it is running, and the address and password in"
    try:
        redis.from_url(broker, socket_connect_timeout=_PATIENCE_SECONDS).ping()
    except (redis.RedisError, ValueError) as error:
        raise RunError(
            f"Redis does not answer ({type(error).__name__}). {remedy} {BROKER_VARIABLE}."
        ) from None
    try:
        psycopg2.connect(f"postgresql://{database}", connect_timeout=_PATIENCE_SECONDS).close()
    except psycopg2.Error:
        raise RunError(f"PostgreSQL does not answer. {remedy} {DATABASE_VARIABLE}.") from None


def celery_app(**settings: Any) -> Any:
    from dagster_celery.make_app import make_app

    broker = address(BROKER_VARIABLE)
    app = make_app({"broker": broker, "backend": broker})
    app.conf.update(CELERY_SETTINGS | settings)
    return app


def unserved(queues: Collection[str]) -> list[str]:
    """The queues that no worker answers for."""
    with celery_app() as app:
        workers = app.control.inspect(timeout=2).active_queues() or {}
    return sorted(set(queues) - {queue["name"] for served in workers.values() for queue in served})
