"""The page in a real browser, used as a newcomer would use it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from tests.servers import KEYS, eventually

PREFIX = "/tools/groups"
MARKUP = "<img src=x id=x>"

expect.set_options(timeout=60_000)


def export(name="export.csv", extra_spend=0):
    """Three kinds of customer, under a title, with semicolons and decimal commas."""
    rng = np.random.default_rng(0)
    lines = ["Customers, March", "", f"customer;spend;age;{MARKUP}"]
    for row in range(90):
        spend, age = np.array([[100, 25], [500, 40], [900, 65]])[row % 3] + rng.normal(size=2) * 2
        cells = f"{spend + extra_spend:.2f};{age:.1f};{rng.random():.2f}".replace(".", ",")
        lines.append(f"=C{row};{cells}")
    return {"name": name, "mimeType": "text/csv", "buffer": "\r\n".join(lines).encode("cp1252")}


@pytest.fixture
def page(browser):
    """Whatever a test does, no script fails, the policy blocks nothing and no address has a key."""
    page = browser.new_page()
    faults, requested = [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda request: requested.append(httpx.URL(request.url)))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert faults == []
    assert {url.host for url in requested if url.scheme.startswith("http")} == {"127.0.0.1"}
    assert not any(key in str(url) for key in KEYS for url in requested)


@pytest.fixture
def behind_prefix(start_server):
    """The address of a server behind a proxy that passes on only what is under the prefix."""
    server = start_server(root_path=PREFIX)

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(PREFIX):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, headers = self.path.removeprefix(PREFIX) or "/", self.headers.items()
            answer = server.client.request(self.command, path, content=body, headers=headers)
            self.send_response_only(answer.status_code)
            for name in answer.headers.keys() - {"transfer-encoding"}:
                self.send_header(name, answer.headers[name])
            self.end_headers()
            return self.wfile.write(answer.content)

        do_GET = do_POST = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket.listen(64)  # A browser opens many connections at once.
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.shutdown()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def report(page):
    return page.frame_locator("iframe")


def fit(page, **file):
    page.locator("#file").set_input_files(export(**file))
    expect(page.locator("#file-facts")).to_contain_text("90 rows and 4 columns")
    page.get_by_role("checkbox", name=MARKUP).uncheck()
    press(page, "Find clusters")
    expect(report(page).locator("h1")).to_have_text("3 clusters in 90 rows")


def saved(page, action):
    with page.expect_download() as download:
        action()
    return download.value


def sheet_of(download):
    with download.path().open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return [dict(zip(header, row, strict=True)) for row in rows]


def from_export_to_spreadsheet(page):
    fit(page)
    names = report(page).locator(".sizes th[scope]").all_inner_texts()
    download = saved(page, lambda: press(page, "Spreadsheet"))
    assert download.suggested_filename == "export-3-clusters.xlsx"
    rows = sheet_of(download)
    assert [row["customer"] for row in rows] == [f"=C{row}" for row in range(90)]
    assert [row["cluster_name"] for row in rows] == names * 30
    assert "high spend" in names[2]


def test_a_raw_export_becomes_named_groups_and_a_spreadsheet(page, server):
    page.goto(server.url)
    from_export_to_spreadsheet(page)
    assert page.locator("#x").count() == report(page).locator("#x").count() == 0


def test_a_file_can_be_dropped_anywhere(page, server):
    page.goto(server.url)
    transfer = page.evaluate_handle("new DataTransfer()")
    transfer.evaluate("(it, text) => it.items.add(new File([text], 'a.csv'))", "x,y\n1,2\n3,5\n")
    page.dispatch_event("header", "drop", {"dataTransfer": transfer})
    expect(page.locator("#file-facts")).to_contain_text("2 rows and 2 columns")


def test_a_key_is_asked_for_once(page, keyed):
    page.goto(keyed.url)
    for key in ("wrong", KEYS[0]):
        expect(page.locator("#key-refused")).to_be_visible(visible=key != "wrong")
        page.get_by_label("API key").fill(key)
        press(page, "Continue")
    from_export_to_spreadsheet(page)
    page.reload()
    expect(report(page).locator("h1")).to_be_visible()
    assert KEYS[0] not in keyed.stderr + keyed.stdout + page.content()
    press(page, "Forget my key")
    expect(page.get_by_label("API key")).to_be_visible()


def test_it_works_under_a_path_prefix_and_links_to_the_docs_and_back(page, behind_prefix):
    page.goto(behind_prefix)
    from_export_to_spreadsheet(page)
    page.get_by_role("link", name="API docs").click()
    back = page.get_by_role("link", name="the page").evaluate("link => link.href")
    assert back == f"{behind_prefix}/"


def test_another_count_a_model_and_scoring(page, server):
    page.goto(server.url)
    fit(page)
    press(page, "Try 2 clusters")
    expect(report(page).locator("h1")).to_have_text("2 clusters in 90 rows")
    model = json.loads(saved(page, lambda: press(page, "Model")).path().read_text())
    assert [each["name"] for each in model["encoding"]["features"]] == ["spend", "age"]
    page.go_back()
    expect(report(page).locator("h1")).to_have_text("3 clusters in 90 rows")

    later = export("april.csv", extra_spend=5000)
    scored = saved(page, lambda: page.locator("#score-file").set_input_files(later))
    assert (scored.suggested_filename, len(sheet_of(scored))) == ("april-scored.xlsx", 90)
    expect(page.locator("#score-warnings")).to_contain_text("spend")


def test_earlier_work_is_found_reopened_and_deleted(page, server):
    page.goto(server.url)
    fit(page, name="kept.csv")
    job = page.url.partition("#job=")[2]
    page.goto(server.url)
    page.get_by_label("Find by file or date").fill("kept")
    page.get_by_role("link", name="3 clusters from 2 columns").click()
    press(page, "Change the columns")
    expect(page.get_by_role("checkbox", name=MARKUP)).not_to_be_checked()
    press(page, "Delete kept.csv and its jobs")
    expect(page.locator("#history-list")).not_to_contain_text("kept.csv")
    assert server.client.get(f"/v1/jobs/{job}").status_code == 404
    assert "kept.csv" not in server.client.get("/v1/datasets").text


def test_errors_stand_beside_their_cause(page, server):
    page.goto(server.url)
    page.locator("#file").set_input_files(export() | {"buffer": b""})
    expect(page.locator("#table .error")).to_contain_text("empty")
    page.locator("#file").set_input_files(export() | {"buffer": b"a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2"})
    press(page, "Short rows")  # The message's name for `pad_rows`.
    page.locator(":focus").select_option("End in blanks")
    press(page, "Read it again")
    expect(page.locator("#file-facts")).to_contain_text("4 rows")

    page.locator("#file").set_input_files(export())
    page.get_by_label("Read customer as").select_option("number")
    press(page, "Find clusters")
    expect(page.locator("#column-list li").first.get_by_role("alert")).to_contain_text("=C0")
    page.get_by_label("Read customer as").select_option("")
    page.get_by_label("Number of clusters", exact=True).fill("91")
    press(page, "Find clusters")
    expect(page.locator("label:has([name=clusters])").get_by_role("alert")).to_contain_text("90")


def test_a_fit_shows_its_progress_and_can_be_cancelled(page, server):
    def endless(route):
        slow = {"algorithm": "fcm", "clusters": 40, "tolerance": 0, "max_iterations": 100_000}
        route.continue_(post_data=json.dumps(route.request.post_data_json | slow))

    rows = np.random.default_rng(0).random((20_000, 3)).round(4)
    table = "\n".join(",".join(map(str, row)) for row in rows.tolist())
    page.route(re.compile(r"/v1/cluster\?"), endless)
    page.goto(server.url)
    page.locator("#file").set_input_files(export() | {"buffer": table.encode()})
    press(page, "Find clusters")
    expect(page.locator("#fit .status")).to_contain_text("pass")
    press(page, "Cancel")
    expect(page.locator("#fit .status")).to_have_text("Cancelled.")
    eventually(lambda: not server.client.get("/v1/jobs?status=running").json()["items"])


def test_an_example_runs_by_keyboard_on_a_phone(page, server):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                assert page.evaluate("document.documentElement.scrollWidth") == 390
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reaches {text}")

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(server.url)
    tab_to("Penguins")
    expect(page.locator("#columns-title")).to_be_focused()
    tab_to("Find clusters")
    expect(report(page).locator("h1")).to_contain_text("344 rows")
    assert saved(page, lambda: tab_to("CSV")).path().read_text().count("\n") == 345
    frame = page.locator("iframe")
    eventually(lambda: frame.evaluate("it => it.contentDocument.body.scrollHeight <= it.height"))
