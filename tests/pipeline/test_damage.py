"""Whichever of a lake's files is damaged, the next run mends it."""

import os
import random
from collections import defaultdict

import pytest

from sitesig.study.file import load_study
from sitesig_dagster.outcome import run_if_needed
from tests.studies import assert_undisturbed

ROUNDS = int(os.environ.get("SITESIG_TEST_DAMAGE", 1))


def one_of_each_kind(lake, rng):
    kinds = defaultdict(list)
    for file in sorted(lake.rglob("*")):
        if file.is_file() and file.stat().st_size and file.name != "format.json":
            kinds[file.parent, file.suffix].append(file)
    return [rng.choice(files) for files in kinds.values()]


def damage(file, rng):
    content = file.read_bytes()
    at = rng.randrange(len(content))
    match rng.choice(["lost", "cut", "zeroed", "one bit"]):
        case "lost":
            file.unlink()
        case "cut":
            file.write_bytes(content[:at])
        case "zeroed":
            file.write_bytes(bytes(len(content)))
        case _:
            file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_damaged_file_of_every_kind_is_computed_again(study, finished_study, seed):
    rng = random.Random(seed)
    for file in one_of_each_kind(study.parent / "data_lake", rng):
        damage(file, rng)
    assert not run_if_needed(load_study(study), assets=(), cohorts=()).failures
    assert_undisturbed(study, finished_study)
