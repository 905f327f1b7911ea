"""What the README and docs tell their reader to type."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


def commands():
    """Those of the README's table, and of every block, without their comments."""
    table = "".join(line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith("|"))
    lines = re.findall("`(sitesig .*?)`", table) + re.findall(
        "^sitesig .*", "".join(blocks("sh")), re.MULTILINE
    )
    return list(dict.fromkeys(shlex.join(shlex.split(line, comments=True)) for line in lines))


def typed(words):
    """The arguments of the one command that has these words."""
    [line] = [line for line in commands() if words in line]
    return shlex.split(line)[1:]
