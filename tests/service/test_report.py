import re

import numpy as np
import pytest
from scipy.spatial import KDTree

from softmeans.methods.registry import METHODS
from softmeans.report.projection import project
from softmeans.wording import number, percent
from tests.service.calling import FCM, succeeded

G = np.random.default_rng(0)
B = G.normal(size=(300, 2)) + 8 * np.eye(3, 2)[np.arange(300) % 3]
MARKUP = "</style><b id=x>$\\frac{&\x07名"
ALWAYS = {"map", "profiles", "centers", "fit", "columns"}
BY_FIELD = {
    "selection": "selection",
    "viewpoints": "viewpoints",
    "fuzzy_centers": "fuzzy-centers",
    "feature_weights": "feature-weights",
}

# The labels of plots that overprint another, or leave their panel.
CLASHES = """[...document.querySelectorAll('.plot')].flatMap(plot => {
    const panel = plot.closest('.panel').getBoundingClientRect();
    const texts = [...plot.querySelectorAll('text')];
    const boxes = texts.map(text => text.getBoundingClientRect());
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
        && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const clashes = box => box.left < panel.left || box.right > panel.right
        || boxes.some(other => meet(box, other));
    return texts.filter((_, at) => boxes[at].width && clashes(boxes[at])).map(it => it.textContent);
})"""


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
        for width in (390, 1200):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(CLASHES) == []
        return page

    yield open_report
    page.close()


@pytest.mark.parametrize("name", METHODS)
def test_each_algorithms_report_has_the_sections_for_its_result(report_of, opened, name):
    result, html = report_of(f"/v1/cluster/{name}", METHODS[name].example)
    page = opened(html)
    sections = page.evaluate("[...document.querySelectorAll('section')].map(each => each.id)")
    assert set(sections) - {"curves", "warnings"} == ALWAYS | {
        BY_FIELD[each] for each in BY_FIELD if result.get(each)
    }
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


def test_warnings_are_shown_and_a_lack_of_structure_comes_first(report_of, opened):
    page = opened(report_of(FCM, {"data": [[None, 0.5], *G.random((300, 2)).tolist()]})[1])
    assert "no clear cluster structure" in page.locator("header").inner_text()
    assert "blanks" in page.locator("#warnings").inner_text()


def test_noise_rows_are_not_clearly_placed(report_of):
    corners = [[x, y] for x in (-0.1, 0.1) for y in (-0.1, 0.1)]
    data = [[x + shift, y] for x, y in corners for shift in (0, 5)] + [[2, 9], [3, -9]]
    request = {"data": data, "initial_centers": [[0, 0], [5, 0]], "noise": 1, "scale": "none"}
    result, html = report_of(FCM, request)
    assert result["labels"].count(-1) == 2
    assert "<dt>Clearly placed</dt><dd>80%</dd>" in html
    assert "noise, in no cluster" in html


def test_crowded_centers_long_names_and_years_stay_legible(report_of, opened):
    names = [
        f"In which year did your household, as far as you recall, {it}?" for it in ("move", "buy")
    ]
    years = np.vstack([G.integers(1990, 1999, size=(300, 2)), G.integers(1900, 1999, size=(9, 2))])
    request = {"data": years.tolist(), "columns": names, "clusters": 24, "stability": 2}
    page = opened(report_of(FCM, request)[1])
    assert sorted(page.locator("#names dd").all_inner_texts()) == sorted(names)
    assert page.locator(".map p").all_inner_texts() == ["↑ …buy?", "…move? →"]
    figures = page.locator(".map > svg > text, .centers td, .card .traits td.figure")
    assert all(re.fullmatch(r"\d{4}", text) for text in figures.all_text_contents())
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("#centers .scrolls").evaluate("table => table.scrollLeft = 900")
    assert page.locator(".centers th[scope=row]").first.bounding_box()["x"] > 0


def test_a_levels_share_is_the_same_on_its_card_and_among_the_centers(report_of, opened):
    channels = np.where(G.random(300) < 0.6, np.array(["web", "app", "shop"] * 100), "web")
    rows = [[*row, channel] for row, channel in zip(B.tolist(), channels.tolist(), strict=True)]
    result, html = report_of("/v1/cluster/mixed", {"data": rows, "clusters": 3})
    page = opened(html)
    for cluster, cell in enumerate(page.locator(".centers tr").last.locator("td").all()):
        level, share = cell.inner_text().split()
        assert share == percent(np.mean(channels[np.equal(result["labels"], cluster)] == level))
        assert f"“{level}” in {share}" in result["profiles"][cluster]["description"]


def test_a_fuzzy_centers_range_is_the_one_that_is_plotted(report_of, opened):
    result, html = report_of("/v1/cluster/linguistic", METHODS["linguistic"].example)
    ends = opened(html).locator(".centers small").first.inner_text().split(" to ")
    foot = [result["fuzzy_centers"][end][0][0][0] for end in ("lower", "upper")]
    assert list(map(float, ends)) == pytest.approx(foot, abs=0.05)


def test_time_courses_are_drawn_as_curves(report_of, opened):
    steps = np.sin(np.arange(8) / 2 + 2 * (np.arange(60)[:, None] % 3)) + G.normal(size=(60, 8)) / 9
    request = {"data": steps.tolist(), "columns": [f"week {at}" for at in range(8)], "clusters": 3}
    page = opened(report_of(FCM, request)[1])
    assert page.locator("#curves .center").count() == 3
    assert sum(each.get_attribute("d").count("M") for each in page.locator(".curve").all()) == 60


def slanted(labels):
    """Far apart along a long, shared axis, and parted only by thin gaps across it."""
    rows = G.normal(size=(len(labels), 4)) * [30, 20, 0.1, 0.1]
    return rows + np.array([[0, 0, 0, 0], [9, 0, 1, 0], [0, 9, 0, 1]])[labels]


def shells(labels):
    rows = G.normal(size=(len(labels), 4))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) * 2.0 ** labels[:, None]


@pytest.mark.parametrize(("groups", "view"), [(slanted, "discriminant"), (shells, "neighbors")])
def test_the_map_shows_groups_that_are_not_round(groups, view):
    labels = np.arange(900) % 3
    rows = groups(labels)
    rows -= rows.mean(axis=0)
    found = project(rows, np.array([rows[labels == at].mean(axis=0) for at in range(3)]), labels)
    nearest = KDTree(found.placed).query(found.placed, k=2)[1][:, 1]
    assert found.kind == view
    assert np.mean(labels[nearest] == labels) > 0.95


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
    assert len(html.encode()) < 2_000_000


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
