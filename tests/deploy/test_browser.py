import pytest
from playwright.sync_api import expect, sync_playwright

import spanwise as sw
from tests.live import needs
from tests.samples import random_data

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.mark.parametrize("width", [1200, 360])
def test_a_report_sorts_searches_and_runs_no_name(width, tmp_path):
    names = [f"<img src=x onerror=alert({at})></td></script>" for at in range(900)]
    bounds = random_data(900, groups=3).bounds
    data = sw.Intervals.from_pairs(bounds, ids=names, features=names[:3], keys={names[0]: names})
    (tmp_path / "report.html").write_text(sw.kmeans(data, 3).report())
    seen = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("pageerror", "console", "dialog", "request"):
            page.on(event, seen.append)
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == width
        objects = page.locator("#objects-table")
        objects.get_by_role("button", name="Silhouette").click()
        widths = list(map(float, objects.locator("td:nth-child(4)").all_text_contents()))
        assert (len(widths), widths) == (900, sorted(widths))
        objects.get_by_role("searchbox").fill("ALERT(77)")
        expect(objects.locator("tbody tr:visible td:first-child")).to_have_text([names[77]])
        assert page.locator("img").count() == 0
    assert [each.url for each in seen] == [(tmp_path / "report.html").as_uri()]


def test_try_it_out_succeeds_with_no_network(server):
    program, elsewhere, errors = needs("chromium"), [], []

    def only_ours(route):
        if route.request.url.startswith(f"{server.url}/"):
            return route.continue_()
        elsewhere.append(route.request.url)
        return route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=_QUIET).new_page()
        page.route("**/*", only_ours)
        page.on("pageerror", errors.append)
        page.goto(server.url)
        assert page.url == f"{server.url}/docs"
        for name, status, words in (
            ("compute-hierarchical", "200", "Linseed"),
            ("compute-assign", "200", "distances"),
            ("jobs-submit_tune", "202", "result_url"),
            ("datasets-upload_dataset", "201", "freezing_point"),
        ):
            operation = page.locator(f"#operations-{name}")
            operation.locator(".opblock-summary-control").click()
            operation.get_by_role("button", name="Try it out").click()
            if "upload" in name:
                table = b"id,freezing_point_min,freezing_point_max\na,1,2\nb,3,4\n"
                file = {"name": "a.csv", "mimeType": "text/csv", "buffer": table}
                operation.locator("input[type=file]").set_input_files(file)
            operation.get_by_role("button", name="Execute").click()
            answer = operation.locator(".live-responses-table .response")
            expect(answer).to_contain_text(words, timeout=10_000)
            expect(answer.locator(".response-col_status")).to_have_text(status)
    assert (elsewhere, errors) == ([], [])
