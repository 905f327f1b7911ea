import csv

from tests.platform.serving import open_quietly
from tests.studies import command, edit_study, edit_table

HOSTILE = "<script>alert(1)</script>$\\x$ a'b"


def test_the_report_opens_offline_and_shows_names_as_text(study, page):
    edit_table(study, lambda table: table.replace({"Site A": HOSTILE}).rename(columns={"noise": "=1+1 <b>"}))
    cohort = {"tables": "clinical.csv", "slides": "slides", "outcomes": ["biology_only", "=1+1 <b>"]}
    edit_study(study, cohorts={"../a'b <i>": cohort}, title=HOSTILE)
    assert command("run", study).returncode == 0

    open_quietly(page, (study.parent / "data_lake/report.html").as_uri())
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.locator("article h4").nth(1).inner_text().startswith("=1+1 <b>")
    assert page.get_by_role("heading", name="Evidence: ../a'b <i>").count() == 1
    assert page.get_by_text("The data in this report is generated").count() == 1
    assert page.locator("img.plot").count() >= 5
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    with page.expect_download() as download:
        page.locator(".table", has_text="q, signal").get_by_role("button", name="CSV").click()
    rows = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows] == ["Outcome", "biology_only", "biology_only", "'=1+1 <b>", "'=1+1 <b>"]
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_tables_sort_figures_download_and_each_leads_to_its_lineage(finished_study, page):
    open_quietly(page, (finished_study.parent / "data_lake/report.html").as_uri())
    table = page.locator(".table", has_text="q, signal")
    for descending in (False, True):
        table.get_by_role("button", name="Standard").click()
        values = [float(text) for text in table.locator("tbody td:nth-child(4)").all_inner_texts()]
        assert values == sorted(values, reverse=descending)
    assert values[0] > values[-1]
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").first.click()
    assert "<svg" in download.value.path().read_text()

    targets = page.locator("section:not(#methods) :is(figure, .table)").evaluate_all(
        "all => all.map(one => document.querySelector(one.querySelector('.tools a').hash).className)"
    )
    assert len(targets) > 20
    assert set(targets) == {"entry"}
    table.get_by_role("link", name="Lineage").click()
    assert page.locator(".entry:target").inner_text().startswith("outcome_bias")
    assert page.locator(".entry:target").is_visible()
