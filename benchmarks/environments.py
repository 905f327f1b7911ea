"""The peers' virtual environments, kept apart from the product's."""

import subprocess
import sys
from pathlib import Path

from sitesig.errors import RunError

WORK = Path(__file__).parent / ".work"
_PINS = Path(__file__).parent / "peers"
# Installed by pip, which takes a CPU build if it is configured to find one (PIP_FIND_LINKS).
_BY_PIP = {"toolboxes": ["torch==2.13.0"]}


def python_of(environment: str) -> Path:
    """The interpreter of `product`, or of a file in peers/, which is installed first if need be."""
    if environment == "product":
        return Path(sys.executable)
    folder, pins, by_pip = WORK / environment, _PINS / f"{environment}.txt", _BY_PIP.get(environment, [])
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    wanted = pins.read_text() + "\n".join(by_pip)
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    print(f"Installing {pins.name} into {folder}", file=sys.stderr)
    uv = Path(sys.executable).with_name("uv")
    try:
        subprocess.run([uv, "venv", "-q", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([uv, "pip", "install", "-q", "--no-deps", "--python", python, "-r", pins], check=True)
        if by_pip:
            subprocess.run([python, "-m", "pip", "install", "-q", "--no-warn-conflicts", *by_pip], check=True)
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        raise RunError(f"Could not install {pins}: {error}") from error
    stamp.write_text(wanted)
    return python
