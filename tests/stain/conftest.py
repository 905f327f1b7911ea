import cv2
import pytest


@pytest.fixture(scope="session")
def real_tiles(real_data):
    """Breast, prostate and lymph node tiles of up to 299 px, from many sites and scanners."""
    every = {"nucls_brca": 30, "prostate": 25, "scanner_pairs": 19, "camelyon17": 2}
    files = [
        file
        for folder, step in every.items()
        for file in sorted((real_data / "images" / folder).rglob("*.*g"))[::step]
    ]
    assert len(files) > 20
    return [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)[:299, :299].copy() for file in files]
