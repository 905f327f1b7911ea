"""Errors whose message is written for the user: it names the cause and the remedy."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class SitesigError(Exception):
    """Shown as one message, without a traceback."""

    exit_code = 1


class InputError(SitesigError, ValueError):
    """A file, setting or argument that the user must correct."""

    exit_code = 2


class RunError(SitesigError):
    """Work that could not be done although the input was sound."""


@contextmanager
def blaming_content(refusal: Callable[[Exception], InputError]) -> Iterator[None]:
    """Parsers raise all sorts on a damaged file. Only the system's own errors can pass with time."""
    try:
        yield
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:
        # EINVAL is a seek to an offset that makes no sense.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise refusal(error) from error


_EXTRA_OF_MODULE = {
    **dict.fromkeys(("cv2", "huggingface_hub", "imagecodecs", "keras", "keras_hub", "openslide"), "slides"),
    **dict.fromkeys(("openvino", "shapely", "simplejpeg", "tensorflow", "tifffile", "umap"), "slides"),
    **dict.fromkeys(("celery", "dagster_celery", "dagster_postgres", "psycopg2", "redis"), "cluster"),
}
_SQLITE_CANNOT_WRITE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")


def _extra_to_add(error: ModuleNotFoundError) -> str | None:
    extra = _EXTRA_OF_MODULE.get(error.name or "")
    return extra and f"This needs {error.name}. Add it with: pip install 'sitesig[{extra}]'"


@contextmanager
def naming_extras() -> Iterator[None]:
    """For calls from Python, which no command explains."""
    try:
        yield
    except ModuleNotFoundError as error:
        error.msg = _extra_to_add(error) or error.msg
        raise


def explain(error: BaseException) -> SitesigError | None:
    """The error in the user's terms, or None if it is a fault of sitesig's own."""
    if isinstance(error, SitesigError):
        return error
    if isinstance(error, ModuleNotFoundError) and (remedy := _extra_to_add(error)):
        return RunError(remedy)
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return InputError(f"The name {error.object!a} is not valid UTF-8. Rename the file or folder.")
    if refusal := _systems_refusal(error):
        return RunError(f"{refusal}. Finished work is kept; put that right and run again.")
    return None


def _systems_refusal(error: BaseException) -> str | None:
    """Such as a full disk, which SQLite reports in its own way."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # SQLAlchemy, through which Dagster writes, keeps the driver's error in `orig`.
    driver = getattr(error, "orig", error)
    name = getattr(driver, "sqlite_errorname", "")
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return "The run history is damaged. Delete .sitesig beside the study file; it holds no results"
    if name.startswith(_SQLITE_CANNOT_WRITE):
        return f"The run history in .sitesig cannot be written ({driver}); the disk may be full"
    return None
