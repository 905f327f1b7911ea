import subprocess
import sys
import unicodedata

import pytest

from sitesig.errors import InputError
from sitesig.slides.files import find_regions, find_slides, slide_name, slide_parts


def touch(folder, *names, content=b""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def relative(paths, folder):
    return [path.relative_to(folder).as_posix() for path in paths]


def test_slides_are_found_once_each(tmp_path):
    touch(tmp_path, "b.SVS", "x/b.svs", "._b.svs", ".cache/c.png", "__MACOSX/d.svs", "notes.txt")
    touch(tmp_path, "m.mrxs", "m/Data0000.dat", "m/Slidedat.ini", "v-1.jpg")
    touch(tmp_path, "v.vms", content=b"[Virtual Microscope Specimen]\r\nImageFile=v-1.jpg\r\n")
    (tmp_path / "x/loop").symlink_to(tmp_path)
    assert relative(find_slides(tmp_path), tmp_path) == ["b.SVS", "m.mrxs", "v.vms", "x/b.svs"]
    assert relative(slide_parts(tmp_path / "m.mrxs"), tmp_path) == [
        "m.mrxs",
        "m/Data0000.dat",
        "m/Slidedat.ini",
    ]


def test_a_dicom_series_is_one_slide(tmp_path):
    tag = b"\x20\x00\x0e\x00UI\x04\x00"
    touch(tmp_path, "case 1/0.dcm", "case 1/1.dcm", "mixed/a0.dcm", "mixed/a1.dcm", content=tag + b"1.23")
    touch(tmp_path, "mixed/b.dcm", content=tag + b"1.23" + tag + b"4.56")  # refers to the other series
    slides = find_slides(tmp_path)
    assert [slide_name(slide) for slide in slides] == ["case 1", "a0", "b"]
    assert [len(slide_parts(slide)) for slide in slides] == [2, 2, 1]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("TCGA-A1-A0SK-01Z-00-DX1.A44D70FA.svs", "TCGA-A1-A0SK-01Z-00-DX1.A44D70FA"),
        ("a 1.2.OME.tiff", "a 1.2"),
        ("no.extension", "no.extension"),
        (unicodedata.normalize("NFD", "Müller.ndpi"), "Müller"),
    ],
)
def test_names_lose_only_their_extension(file, name):
    assert slide_name(file) == name


def test_outlines_are_matched_by_slide_name(tmp_path):
    touch(tmp_path, "a.1.geojson", "b.svs.xml", "deep/c.CSV", "._a.1.geojson")
    assert list(find_regions(tmp_path)) == ["a.1", "b", "c"]
    touch(tmp_path, "deep/b.json")
    with pytest.raises(InputError, match=r"b\.svs\.xml and .*b\.json"):
        find_regions(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="slids"):
        find_slides(tmp_path / "slids")


def test_names_and_settings_load_no_imaging_library():
    script = (
        "import sys, sitesig.slides.files, sitesig.slides.settings, sitesig.slides.qc\n"
        "sys.exit(bool({'numba', 'cv2', 'openslide', 'PIL'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
