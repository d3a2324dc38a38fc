"""Swagger UI in a real browser: every example runs as it stands, with nothing from elsewhere."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from softmeans.methods.registry import METHODS
from tests.servers import KEYS

IRIS = Path(__file__).parents[2] / "examples" / "iris.csv"


@pytest.fixture(scope="module")
def docs(browser, server):
    page = browser.new_page()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{server.url}/docs")
    yield page
    assert all(url.startswith((server.url, "data:", "blob:")) for url in requested), requested


def try_out(page, operation, file=None):
    """Press the buttons, changing nothing, and return the status and the body that are shown."""
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    if file:
        block.locator("input[type=file]").set_input_files(file)
    block.get_by_role("button", name="Execute").click()
    answer = block.locator(".live-responses-table .response")
    expect(answer).to_be_visible(timeout=60_000)
    status = answer.locator(".response-col_status").inner_text()
    body = answer.locator(".highlight-code code").text_content()
    block.locator(".opblock-summary-control").click()
    return int(status[:3]), json.loads(body)


@pytest.mark.parametrize("algorithm", METHODS)
def test_each_fit_example_returns_a_result(docs, algorithm):
    status, job = try_out(docs, f"cluster_{algorithm}")
    assert (status, job["algorithm"]) == (200, algorithm)
    assert job["result"]["centers"]


def test_the_prediction_example_returns_labels(docs):
    status, prediction = try_out(docs, "predict")
    assert (status, prediction["labels"]) == (200, [0, 1])


def test_a_picked_file_is_all_that_the_front_door_needs(docs):
    status, job = try_out(docs, "cluster_file", IRIS)
    assert status == 200, job
    assert job["result"]["rows"] == 150


def test_a_picked_file_becomes_a_dataset(docs):
    status, dataset = try_out(docs, "upload_dataset", IRIS)
    assert (status, dataset["rows"]) == (201, 150)


def test_authorize_sends_the_key(browser, keyed):
    page = browser.new_page()
    page.goto(f"{keyed.url}/docs")
    assert try_out(page, "list_datasets")[0] == 401
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(KEYS[0])
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    assert try_out(page, "list_jobs")[0] == 200
