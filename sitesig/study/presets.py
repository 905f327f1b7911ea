"""Study files to start from."""

from pathlib import Path

from sitesig.errors import InputError
from sitesig.settings import suggest
from sitesig.study.file import STUDY_FILE

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("templates").glob("*.yaml"))}


def write_preset(folder: Path, name: str) -> Path:
    if name not in PRESETS:
        raise InputError(f"There is no preset '{name}'. {suggest(name, PRESETS)}")
    path = folder / STUDY_FILE
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(PRESETS[name].read_bytes())
    except FileExistsError as error:
        raise InputError(
            f"{error.filename} already exists, and was left as it is. Choose another folder."
        ) from None
    return path
