"""What each contender does in each step. These modules run in the peers' environments too, so they
import a library, sitesig included, only inside the function that uses it.

A contender takes a case's settings and its `shard` (its number, and how many workers there are). It
prepares all that is not to be timed, and returns the work: a call that says how many items it did.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

Work = Callable[[], float]
Shard = tuple[int, int]


def import_tiatoolbox_tool(name: str) -> ModuleType:
    """One module of `tiatoolbox.tools`, without the others, which need torchvision and UMAP."""
    import tiatoolbox

    tools = sys.modules.setdefault("tiatoolbox.tools", ModuleType("tiatoolbox.tools"))
    tools.__path__ = [str(Path(tiatoolbox.__file__).with_name("tools"))]
    return import_module(f"tiatoolbox.tools.{name}")
