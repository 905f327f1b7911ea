"""Reading a study file, and finding the files that it names."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from sitesig.errors import InputError
from sitesig.lake.store import Lake
from sitesig.study.settings import StudySettings

STUDY_FILE = "study.yaml"
_LARGEST_STUDY_BYTES = 1_000_000
_DEEPEST, _MOST_VALUES = 32, 1_000_000
_MOST_PROBLEMS_SHOWN = 5
_NOT_STUDIES = {
    ".zip": "If it is a bundle, unzip it: its tables are in tables/, as CSV and Parquet.",
    ".html": "If it is a report, give the study or bundle that it came from.",
}


@dataclass(frozen=True)
class Study:
    path: Path
    settings: StudySettings

    @property
    def lake_root(self) -> Path:
        return self.locate(self.settings.lake)

    def open_lake(self, run: str | None = None) -> Lake:
        return Lake(self.lake_root, run, study=None if self.path.name == STUDY_FILE else self.path.stem)

    def locate(self, written: str) -> Path:
        """A path as the study file writes it: relative ones start at that file."""
        return Path(os.path.normpath(self.path.parent / Path(written.replace("\\", "/")).expanduser()))

    def existing(self, written: str, key: str, *, folder: bool = False) -> Path:
        path = self.locate(written)
        if not (path.is_dir() if folder else path.is_file()):
            raise InputError(
                f"{self.path}: `{key}` names {path}, but there is no such {'folder' if folder else 'file'}. "
                "Correct the path; a relative one starts at the study file."
            )
        return path

    def relative(self, path: Path) -> str:
        """The inverse of `locate`: the form in which a path is stored in the lake."""
        return Path(os.path.relpath(path, self.path.parent)).as_posix()


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as typed, so that `no` and `01` stay names; the settings convert numbers."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            raise yaml.MarkedYAMLError(
                None, None, "the value does not suit its `!!` tag", node.start_mark
            ) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML would let the later of two equal keys win in silence.
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_study(path: str | Path) -> Study:
    """Read and validate a study file, or the `study.yaml` of a folder."""
    path = Path(path).expanduser().resolve()
    if path.is_dir():
        path /= STUDY_FILE
    if not path.is_file():
        raise InputError(f"There is no study file at {path}. `sitesig init DIR` writes one to start from.")
    if remedy := _NOT_STUDIES.get(path.suffix.lower()):
        raise InputError(f"{path} is not a study. {remedy}")
    try:
        return Study(path, StudySettings.model_validate(_read_yaml(path)))
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]]
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems)) from None


def _read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST_STUDY_BYTES:
        raise InputError(f"{path} is over {_LARGEST_STUDY_BYTES:,} bytes, so it is not a study file.")
    try:
        _check_extent(path, text := path.read_bytes())
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. A study file is YAML: use plain spaces, give each key once, "
            "and put text that holds `:`, `#` or `\\` in single quotes."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} has no `cohorts:`. `sitesig init DIR` writes a study file to start from.")
    return content


def _check_extent(path: Path, text: bytes) -> None:
    """An alias counts as all that it stands for, since a few lines of them can mean billions of values."""
    values, sizes = 0.0, dict[str | None, float]()
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(text, _TextLoader):
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = math.inf  # until it is closed, an alias of it would hold itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if len(opened) > _DEEPEST or values > _MOST_VALUES:
            raise InputError(
                f"{path} is nested over {_DEEPEST} deep, or its aliases make over {_MOST_VALUES:,} values. "
                "`sitesig init DIR` writes a study file to start from."
            )


def _describe(problem: Any) -> str:
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this key is required."
    elif problem["type"] in ("model_type", "dict_type"):
        message = "expected `key: value` lines here, indented under it."
    else:
        given = f", not '{problem['input']}'" if isinstance(problem["input"], str) else ""
        message = f"{problem['msg'].replace('Input should', 'should')}{given}."
    return f"{place}: {message}" if place else message
