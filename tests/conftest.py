import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files, with `images/` and `clinical/`."""
    folder = os.environ.get("SITESIG_TEST_DATA")
    if not folder:
        pytest.skip("SITESIG_TEST_DATA is not set")
    return Path(folder).resolve()
