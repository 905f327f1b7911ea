"""What is done to a slide's tiles on their way into a network: any planted artefact, then the condition."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitesig.lake.records import StoredFile
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.stains import conditions_by_site, slide_condition
from sitesig.stain.names import AUGMENTATIONS

if TYPE_CHECKING:
    from sitesig.models.streaming import SlideTiles


def treatments_by_condition(scope: Scope, sites: Iterable[str]) -> dict[str, dict[str, dict[str, Any]]]:
    """By condition and then by site. Another encoder counts as a condition, and is run under the first."""
    seed, found = scope.settings.seed, dict[str, dict[str, dict[str, Any]]]()
    for site, conditions in conditions_by_site(scope, sorted(sites)).items():
        for one in conditions:
            name = one["condition"]
            found.setdefault(name, {})[site] = {**one, "seed": seed if name in AUGMENTATIONS else 0}
    return found | dict.fromkeys(scope.settings.other_encoders, next(iter(found.values()), {}))


def stored_tiles(scope: Scope, slide: Mapping[str, Any], treatment: Mapping[str, Any]) -> "SlideTiles":
    """`slide` is a row of `tile_files`."""
    path = scope.path(StoredFile(path=slide["file"], sha256=slide["sha256"]))
    return treated_tiles(scope, path, slide["sha256"], slide["tiles"], treatment)


def treated_tiles(
    scope: Scope, path: Path, sha256: str, count: int, treatment: Mapping[str, Any]
) -> "SlideTiles":
    from sitesig.models.streaming import SlideTiles

    condition = cache(partial(slide_condition, scope, treatment, path))
    return SlideTiles(path, count, condition, (treatment["seed"], int(sha256[:16], 16)))
