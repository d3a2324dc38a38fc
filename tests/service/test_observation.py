"""What a caller and an operator are told when a route fails in a way that nobody foresaw."""

import asyncio
import json

import httpx
import pytest

from softmeans.api.observation import Metrics, ObservationMiddleware
from softmeans.logs import JsonFormatter
from tests.service.calling import problem


def answer_after(error):
    async def failing(scope, receive, send):
        raise error

    async def app(scope, receive, send):
        await ObservationMiddleware(failing, Metrics())(scope | {"state": {}}, receive, send)

    async def call():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.get("http://localhost/")

    return asyncio.run(call())


@pytest.mark.parametrize("debugging", [False, True])
def test_a_fault_is_a_problem_and_its_message_is_logged_only_for_debugging(caplog, debugging):
    caplog.handler.setFormatter(JsonFormatter(exception_messages=debugging))
    response = answer_after(KeyError("a private cell"))
    line = json.loads(caplog.text.splitlines()[0])
    assert line["request_id"] in problem(response, 500, "internal_error")["detail"]
    assert line["exception"].startswith("KeyError")
    assert line["traceback"][-1].endswith("in failing")
    assert ("private" in caplog.text) is debugging
    assert "private" not in response.text


def test_a_request_cut_off_by_shutdown_is_told_to_come_again():
    response = answer_after(asyncio.CancelledError())
    problem(response, 503, "shutting_down")
    assert response.headers["retry-after"]
