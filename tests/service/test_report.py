import numpy as np
import pytest

from softmeans.methods.registry import METHODS
from softmeans.wording import number
from tests.service.calling import FCM, succeeded

G = np.random.default_rng(0)
B = G.normal(size=(300, 2)) + 8 * np.eye(3, 2)[np.arange(300) % 3]
MARKUP = "</style><b id=x>$\\frac{&\x07名"
ALWAYS = {"map", "profiles", "centers", "fit", "columns"}
BY_FIELD = {
    "selection": "selection",
    "warnings": "warnings",
    "viewpoints": "viewpoints",
    "fuzzy_centers": "fuzzy-centers",
    "feature_weights": "feature-weights",
}


@pytest.fixture
def report_of(client):
    def fetch(route, request):
        job = succeeded(client.post(route, json=request, params={"wait": 120}))
        response = client.get(f"/v1/jobs/{job['id']}/report")
        assert response.status_code == 200, response.text
        return job["result"], response.text

    return fetch


@pytest.fixture
def opened(browser, tmp_path):
    """Open a report from a file, as whoever is sent one would, and check that it stands alone."""
    page = browser.new_page()

    def open_report(html):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert complaints == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_report
    page.close()


@pytest.mark.parametrize("name", METHODS)
def test_each_algorithms_report_has_the_sections_for_its_result(report_of, opened, name):
    result, html = report_of(f"/v1/cluster/{name}", METHODS[name].example)
    page = opened(html)
    sections = page.evaluate("[...document.querySelectorAll('section')].map(each => each.id)")
    assert set(sections) == ALWAYS | {BY_FIELD[each] for each in BY_FIELD if result.get(each)}
    descriptions = page.locator(".card > p").all_inner_texts()
    assert descriptions == [profile["description"] for profile in result["profiles"]]


def test_users_text_stays_text(report_of, opened):
    rows = [
        {"ref": f"{MARKUP}{row}", MARKUP: x, "y": y, "kind": MARKUP + "abc"[row % 3]}
        for row, (x, y) in enumerate(B.tolist())
    ]
    viewpoints = [{"name": MARKUP, "values": {MARKUP: 8}}]
    request = {"data": rows, "clusters": 3, "viewpoints": viewpoints}
    page = opened(report_of("/v1/cluster/viewpoints", request)[1])
    assert page.locator("#x, script").count() == 0
    for place in (".card h3", ".traits", ".facts", "#centers", "#viewpoints", "#columns"):
        assert "<b id=x>" in page.locator(place).first.inner_text()


def test_noise_rows_are_not_clearly_placed(report_of):
    corners = [[x, y] for x in (-0.1, 0.1) for y in (-0.1, 0.1)]
    data = [[x + shift, y] for x, y in corners for shift in (0, 5)] + [[2, 9], [3, -9]]
    request = {"data": data, "initial_centers": [[0, 0], [5, 0]], "noise": 1, "scale": "none"}
    result, html = report_of(FCM, request)
    assert result["labels"].count(-1) == 2
    assert "<dt>Clearly placed</dt><dd>80%</dd>" in html


def test_the_page_fits_a_phone(report_of, opened):
    page = opened(report_of(FCM, {"data": B.tolist(), "stability": 3})[1])
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.locator("#selection").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize("name", METHODS)
def test_every_algorithms_search_is_explained(report_of, name):
    html = report_of(f"/v1/cluster/{name}", {"data": B.tolist()})[1]
    assert "Why 3 clusters" in html


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        ("fcm", {"data": [[0], [1]]}),
        ("fcm", {"data": (B * 1e200).tolist(), "scale": "none"}),
        ("fcm", {"data": (B + 1e9).tolist(), "max_iterations": 1}),
        ("fcm", {"data": [[None, 1], *B.tolist()], "missing": "drop"}),
        ("fcm", {"data": [[None, None], [1e6, 0], *B.tolist()], "scale": "robust"}),
        ("fcm", {"data": G.normal(size=(12, 900)).tolist(), "scale": "rows"}),
        ("fcm", {"data": [[f"2024-0{day % 4 + 1}-01"] for day in range(12)]}),
        ("fcm", {"data": [[90, 90], *B.tolist()], "noise": True, "shape": "ellipsoid"}),
        ("linguistic", {"data": [[[1, 2]], [[1, 3]], [None], [8], [[7, 8, 9]]]}),
        ("mixed", {"data": [["a"], ["b"], ["a"], [None], ["b"]]}),
    ],
)
def test_odd_tables_get_a_report(report_of, algorithm, options):
    html = report_of(f"/v1/cluster/{algorithm}", {"clusters": 2} | options)[1]
    assert "2 clusters in" in html
    assert not {"nan", "inf", "None"} & set(html.replace(">", " ").replace("<", " ").split())


def test_the_size_is_bounded_whatever_the_rows_and_clusters(report_of):
    data = G.uniform(size=(60_000, 3)).round(4).tolist()
    request = {"data": data, "clusters": 100, "restarts": 1, "max_iterations": 3}
    html = report_of(FCM, request)[1]
    assert "It shows a sample of" in html
    assert "Showing 24 of 100 clusters" in html
    assert len(html.encode()) < 5_000_000


@pytest.mark.parametrize(
    ("value", "gap", "text"),
    [
        (4201.754, None, "4,202"),
        (0.012345, None, "0.0123"),
        (1e9 + 0.25, 0.5, "1,000,000,000.25"),
        (-3e-9, 1e-8, "−3e−09"),
        (-1e-7, 4.0, "0.00"),
        (None, None, "–"),
    ],
)
def test_numbers_show_enough_digits_to_tell_them_apart(value, gap, text):
    assert number(value, gap) == text
