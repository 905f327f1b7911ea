"""The patch classifier's starting weights, which are the same for every network of a lake."""

from pathlib import Path

from sitesig.detection.settings import IMAGENET, NOISY_STUDENT
from sitesig.errors import InputError, RunError, SitesigError
from sitesig.lake.fingerprint import Work
from sitesig.lake.store import Draft
from sitesig.models.sources import HUB_PREFIX, fetch
from sitesig.pipeline.encoder import digest_source
from sitesig.pipeline.scope import Scope


def pin_weights(scope: Scope, wanted: str) -> tuple[str, str]:
    """Their name and digest. ImageNet's stand in for noisy-student weights that the hub does not have."""
    if not wanted.startswith(HUB_PREFIX):
        return wanted, digest_source(scope, _folder(scope, wanted))

    def make(draft: Draft) -> None:
        try:
            name, folder = wanted, _folder(scope, wanted)
        except InputError:
            if wanted != NOISY_STUDENT:
                raise
            name, folder = IMAGENET, _folder(scope, IMAGENET)
        draft.facts = {"name": name, "digest": digest_source(scope, folder)}

    facts = scope.once(Work("pin_classifier_weights", 1, settings={"wanted": wanted}), make).facts
    return facts["name"], facts["digest"]


def open_weights(scope: Scope, wanted: str | None) -> tuple[str | None, Path | None]:
    """Their name and their folder."""
    if wanted is None:
        return None, None
    name, digest = pin_weights(scope, wanted)
    if digest_source(scope, folder := _folder(scope, name)) != digest:
        raise RunError(
            f"{name} has changed since this lake first used it. Set `classifier_weights` to a folder."
        )
    return name if name.startswith(HUB_PREFIX) else folder.name, folder


def _folder(scope: Scope, name: str) -> Path:
    if not name.startswith(HUB_PREFIX):
        return scope.study.existing(name, "classifier_weights", folder=True)
    try:
        return fetch(name)
    except SitesigError as error:
        raise type(error)(str(error).replace("model.encoder", "classifier_weights")) from error
