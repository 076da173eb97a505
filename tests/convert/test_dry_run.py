"""`--dry-run` samples the whole source, and says whether the release fits."""

import re
import shutil

import pytest
from downloads import NEW, members
from mock_site import Reply
from small_dumps import item, json_lines, noisy_items, official, release, terms

pytest_plugins = ["downloads"]

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}
SIZE = r"([\d.,]+) ([kMGT]?B)"


def size_after(words, text):
    number, unit = re.search(rf"{words} +{SIZE}", text).groups()
    return float(number.replace(",", "")) * UNITS[unit]


@pytest.fixture(scope="module")
def uneven():
    """Its first fifth has descriptions, and only the rest has labels."""
    entities = noisy_items(1000, 20_000)
    first = [item(n, descriptions=terms(en=one["labels"]["en"]["value"])) for n, one in enumerate(entities[:200], 1)]
    return members(official(first + entities[200:]), level=1, size=50_000)


def test_an_untypical_start_does_not_mislead(tmp_path, uneven):
    (file := tmp_path / "dump.json.gz").write_bytes(uneven)
    report = release(tmp_path, file, "--dry-run").stdout
    assert int(re.search(r"from (\d+) places across the source", report)[1]) >= 10
    files = release(tmp_path, file).manifest["files"]
    for table in ("labels", "descriptions"):
        real = sum(file["size"] for file in files if file["table"] == table)
        assert size_after(f" {table}", report) == pytest.approx(real, rel=0.35)


def test_a_download_is_sampled_past_its_untypical_start(site, tmp_path, uneven):
    report = release(tmp_path, site.publish(NEW, uneven), "--dry-run").stdout
    assert "places across the source" in report
    assert size_after(" labels", report) > size_after(" descriptions", report)
    assert site.sent() < 0.75 * len(uneven)


def test_the_verdict_gives_disk_and_time(tmp_path, uneven):
    (file := tmp_path / "dump.json.gz").write_bytes(uneven)
    report = release(tmp_path, file, "--dry-run", "--threads", 2).stdout
    disk, time, verdict = report.splitlines()[-3:]
    assert size_after("needs about", disk) >= size_after("release", report)
    assert size_after("and", disk) == pytest.approx(shutil.disk_usage(tmp_path).free, rel=0.5)
    assert re.fullmatch(r"Time: +about .+ on 2 threads", time) and verdict == "Verdict:  it fits"


def test_a_release_that_does_not_fit_is_refused_with_the_verdicts_figure(site, tmp_path):
    """The site says that it has far more than the disk holds, and makes up each range from the same lines."""
    lines, size = json_lines(noisy_items(300, 20_000)), 40 * shutil.disk_usage(tmp_path).total

    def repeat(request, reply):
        at, length = request.start % len(lines), request.range[1] + 1 - request.start
        headers = {"Content-Range": f"bytes {request.start}-{request.range[1]}/{size}"}
        return Reply(206, (lines * 2)[at : at + length], headers)

    site.tamper, url = repeat, site.url + "/vast.json"
    report = release(tmp_path, url, "--dry-run").stdout
    assert "Verdict:  it does not fit" in report
    assert size_after("needs about", report) > shutil.disk_usage(tmp_path).free
    refusal = release(tmp_path, url, expect=1)
    refusal.assert_refused("not enough space")
    assert size_after("needs about", refusal.stderr) == size_after("needs about", report)
