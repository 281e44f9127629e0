from playwright.sync_api import expect, sync_playwright

from tests.live import needs

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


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
