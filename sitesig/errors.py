"""Errors whose message is written for the user: it names the cause and the remedy."""


class SitesigError(Exception):
    """Shown as one message, without a traceback."""

    exit_code = 1


class InputError(SitesigError, ValueError):
    """A file, setting or argument that the user must correct."""

    exit_code = 2


class RunError(SitesigError):
    """Work that could not be done although the input was sound."""
