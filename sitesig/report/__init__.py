"""Figures and pages."""

from pathlib import Path

from sitesig.lake.fingerprint import digest_file, digest_value


def layout_digest() -> str:
    """A digest of the report's code and templates, since any edit to them changes the page."""
    sources = sorted(Path(__file__).parent.rglob("*"))
    return digest_value(
        [digest_file(path) for path in sources if path.suffix in (".py", ".html", ".css", ".js")]
    )
