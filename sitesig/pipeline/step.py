"""A node of the graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sitesig.lake.records import Record
from sitesig.pipeline.fan_out import FanOut
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import StudySettings


@dataclass(frozen=True)
class Step:
    assets: Mapping[str, str]  # name -> description
    run: Callable[[Scope], Record] | FanOut
    after: Sequence[str] = ()
    per_cohort: bool = True
    gpu: bool = False  # whether its batches go to a GPU worker
    reads_sources: bool = False  # whether it looks at anything outside the lake, to see what has changed
    wanted: Callable[[StudySettings], bool] = lambda settings: True

    @property
    def name(self) -> str:
        return next(iter(self.assets))
