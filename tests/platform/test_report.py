from tests.studies import command, edit_study, edit_table

HOSTILE = "<script>alert(1)</script>$\\x$ a'b"


def test_the_report_opens_offline_and_shows_names_as_text(study, page):
    edit_table(study, lambda table: table.replace({"Site A": HOSTILE}).rename(columns={"noise": "=1+1 <b>"}))
    cohort = {"tables": "clinical.csv", "slides": "slides", "outcomes": ["biology_only", "=1+1 <b>"]}
    edit_study(study, cohorts={"../a'b <i>": cohort}, title=HOSTILE)
    assert command("run", study).returncode == 0

    report, requests, complaints = (study.parent / "data_lake/report.html").as_uri(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report)
    assert [url for url in requests if not url.startswith("data:")] == [report]
    assert complaints == []
    assert page.locator("h1").inner_text() == HOSTILE
    assert page.locator("article h4").nth(1).inner_text().startswith("=1+1 <b>")
    assert page.get_by_role("heading", name="Evidence: ../a'b <i>").count() == 1
    assert page.get_by_text("The data in this report is generated").count() == 1
    assert page.locator("img.plot").count() >= 5
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
