import errno
import json
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from sitesig.clinical.tcga.downloads import Downloader
from sitesig.clinical.tcga.files import RemoteFile, read_manifest
from sitesig.clinical.tcga.web import Web
from sitesig.errors import InputError, RunError


@pytest.fixture
def files(mock):
    return sorted(
        RemoteFile.from_hit(hit) for hit in mock.records.files.values() if "svs" in hit["file_name"]
    )


@pytest.fixture
def downloader(mock, tmp_path):
    with closing(Web(mock.services)) as web:
        yield Downloader(web, tmp_path / "ours", held=tmp_path / "theirs")


def put(path, content):
    path.parent.mkdir(parents=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "faults",
    [
        (429, 500, 503),
        ("reset",),
        ("corrupt",),
        ("error_page",),
        ("no_length",),
        ("cut", "ignore_range"),
        ("cut", "wrong_range"),
        ("cut", "corrupt"),
        ("cut", 416),
        ("cut",) * 12,  # more than the attempts allowed, but each makes progress
    ],
)
def test_a_download_survives(mock, downloader, files, faults):
    mock.fail("/data/", *faults)
    assert downloader.fetch(files[0]).read_bytes() == mock.records.contents[files[0].id]
    assert mock.count("/data/") >= len(faults)


def test_a_cut_download_resumes_and_an_error_page_does_not_cost_its_bytes(mock, downloader, files):
    mock.fail("/data/", "cut", "error_page")
    downloader.fetch(files[0])
    assert [asked for _, asked in mock.requests] == [None, "bytes=100000-199999", "bytes=100000-199999"]


def test_a_wrong_checksum_is_named_and_stops_no_other_file(mock, downloader, files, tmp_path):
    mock.fail(files[3].id, "corrupt", "corrupt", "corrupt")
    [failure] = [result for result in downloader.fetch_each(files) if isinstance(result, RunError)]
    assert f"{files[3].name} failed its MD5" in str(failure)
    assert not files[3].path_in(tmp_path / "ours").exists()
    mock.requests.clear()
    assert list(downloader.fetch_each(files)) == [file.path_in(tmp_path / "ours") for file in files]
    assert mock.requests == [(f"/gdc/data/{files[3].id}", None)]


def test_an_outage_stops_the_downloads(mock, downloader, files):
    mock.fail("/data/", *[403] * 24)
    with pytest.raises(RunError, match="5 downloads in a row failed"):
        list(downloader.fetch_each(files))


def test_a_refusal_is_not_retried_but_a_server_error_is(mock, downloader, files):
    mock.fail("/data/", 403)
    with pytest.raises(RunError, match=f"{files[0].name}.*403"):
        downloader.fetch(files[0])
    assert mock.count("/data/") == 1
    mock.fail("/data/", *[500] * 8)
    with pytest.raises(RunError, match=f"{files[0].name} in 8 attempts.*500"):
        downloader.fetch(files[0])


def test_a_short_file_under_the_final_name_is_replaced(downloader, files, tmp_path):
    put(files[0].path_in(tmp_path / "ours"), b"short")
    assert files[0].matches(downloader.fetch(files[0]))


def test_a_killed_download_resumes(mock, downloader, files, tmp_path):
    script = (
        "import json, pathlib, sys\n"
        "from sitesig.clinical.tcga import downloads, files, settings, web\n"
        "services, file = map(json.loads, sys.argv[1:3])\n"
        "client = web.Web(settings.Services(**services))\n"
        "downloads.Downloader(client, pathlib.Path(sys.argv[3])).fetch(files.RemoteFile(**file))"
    )
    mock.fail("/data/", "stall")
    arguments = [json.dumps(mock.settings), json.dumps(vars(files[0])), tmp_path / "ours"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as process:
        while process.poll() is None and not any(part.stat().st_size for part in tmp_path.rglob("*.part")):
            time.sleep(0.02)
        process.kill()
    assert not files[0].path_in(tmp_path / "ours").exists()
    assert files[0].matches(downloader.fetch(files[0]))
    assert mock.requests[-1][1].startswith("bytes=")


def test_a_full_disk_names_the_file(downloader, files, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "touch", full)
    with pytest.raises(RunError, match=f"{files[0].name}.*No space left"):
        downloader.fetch(files[0])


def test_only_our_own_downloads_are_discarded(mock, downloader, files, tmp_path):
    whole = put(files[0].path_in(tmp_path / "theirs"), mock.records.contents[files[0].id])
    damaged = put(files[1].path_in(tmp_path / "theirs"), bytes(files[1].size))
    paths = downloader.fetch_each(files[:2], discard=True)
    assert next(paths) == whole
    assert files[1].matches(second := next(paths))
    assert list(paths) == []
    assert files[0].matches(whole)
    assert damaged.read_bytes() == bytes(files[1].size)
    assert not second.exists()
    assert mock.count("/data/") == 1


def test_the_plan_counts_what_is_left(downloader, files):
    downloader.fetch(files[0])
    plan = downloader.plan(files, discard=True)
    assert (plan.files, plan.bytes, plan.peak_bytes) == (23, 23 * 200_000, 9 * 200_000)
    assert downloader.plan(files).peak_bytes == plan.bytes


def test_a_manifest_names_no_path_outside_the_folder(tmp_path, files):
    manifest = tmp_path / "manifest.txt"
    manifest.write_text(f"id\tfilename\tmd5\tsize\n{files[0].id}\tslides/a.svs\t{files[0].md5}\t5\n")
    assert read_manifest(manifest)[0].name == "a.svs"
    manifest.write_text(f"id\tfilename\tmd5\tsize\n..\ta.svs\t{files[0].md5}\t5\n")
    with pytest.raises(InputError, match="UUID"):
        read_manifest(manifest)
