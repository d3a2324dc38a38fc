"""Keys, what each key sees, and the protection of a server that has none."""

import re
import stat

import httpx
import pytest

from tests.servers import KEYS
from tests.service.calling import CSV, FCM, ROWS, SMALL, job_ids, problem, succeeded

ALICE, BOB = KEYS
OPEN_PATHS = {"/healthz", "/readyz"}


@pytest.fixture
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


@pytest.fixture
def bob(stranger):
    stranger.headers["Authorization"] = f"Bearer {BOB}"
    return stranger


@pytest.fixture(scope="module")
def owned(keyed):
    """The ids of Alice's job and dataset, by the start of their paths."""
    return {
        "/v1/jobs": succeeded(keyed.client.post(FCM, json=SMALL))["id"],
        "/v1/datasets": keyed.client.post("/v1/datasets", files={"file": CSV}).json()["id"],
    }


def operations(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


class TestWithKeys:
    def test_every_route_but_the_probes_needs_a_key(self, stranger):
        for method, path in operations(stranger):
            response = stranger.request(method, path)
            if path in OPEN_PATHS:
                assert response.status_code == 200
            else:
                problem(response, 401, "unauthorized")
                assert response.headers["www-authenticate"] == "Bearer"

    @pytest.mark.parametrize(
        "sent", ["Bearer", ALICE, f"Basic {ALICE}", f"Bearer {ALICE[:-1]}", "Bearer é".encode()]
    )
    def test_a_wrong_key_is_refused(self, stranger, sent):
        problem(stranger.get("/v1/jobs", headers={"Authorization": sent}), 401)

    def test_no_route_shows_another_keys_job_or_dataset(self, keyed, bob, owned):
        with_ids = [(method, path) for method, path in operations(bob) if "{id}" in path]
        assert len(with_ids) >= 9
        for method, path in with_ids:
            own_id = owned[path.partition("/{id}")[0]]
            problem(bob.request(method, path.format(id=own_id)), 404)
        for path, own_id in owned.items():
            assert own_id not in bob.get(path).text
            assert keyed.client.get(f"{path}/{own_id}").status_code == 200

    def test_no_body_can_name_another_keys_job_or_dataset(self, keyed, bob, owned):
        job, dataset = owned.values()
        model = keyed.client.get(f"/v1/jobs/{job}/model").json()
        for path, body in [
            (FCM, {"dataset": dataset, "clusters": 2}),
            (FCM, SMALL | {"align_with": job}),
            ("/v1/cluster/viewpoints", SMALL | {"viewpoints_from": {"job": job}}),
            ("/v1/predict", {"job": job, "data": ROWS}),
            ("/v1/predict", {"model": model, "dataset": dataset}),
        ]:
            assert keyed.client.post(path, json=body).status_code == 200
            problem(bob.post(path, json=body), 404)

    def test_idempotency_keys_are_not_shared(self, keyed, bob):
        first, second = (
            succeeded(caller.post(FCM, json=SMALL, headers={"Idempotency-Key": "same"}))["id"]
            for caller in (keyed.client, bob)
        )
        assert first != second

    def test_any_host_name_works(self, keyed):
        assert keyed.client.get("/v1/jobs", headers={"Host": "clusters.example"}).is_success

    def test_logs_metrics_and_files_hold_no_key_and_logs_no_data(self, keyed, stranger):
        secret = "Zebediah"
        client = keyed.client
        client.post(FCM, json=SMALL | {"columns": [secret, "b"]})
        client.post(FCM, json=SMALL | {secret: secret, "features": [secret]})
        client.post("/v1/datasets", files={"file": (f"{secret}.csv", f"{secret},b\n1,2\n3,5\n")})
        form = {"Content-Type": "multipart/form-data; boundary=b"}
        part = f'Content-Disposition: form-data; name="a"\r\nContent-Transfer-Encoding: {secret}'
        client.post("/v1/datasets", content=f"--b\r\n{part}\r\n\r\n", headers=form)
        client.get(f"/v1/jobs/{secret}?{secret}={ALICE}")
        stranger.get(f"/{secret}", headers={"Authorization": f"Bearer {secret}"})
        told = client.get("/metrics").text + keyed.stderr + keyed.stdout
        assert not re.search(f"{secret}|{ALICE}|{BOB}", told, re.IGNORECASE)
        files = [path for path in keyed.data_dir.rglob("*") if path.is_file()]
        assert not any(ALICE.encode() in path.read_bytes() for path in files)


class TestWithoutKeys:
    @pytest.mark.parametrize(
        "headers",
        [
            {"Origin": "https://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
        ],
    )
    def test_another_sites_page_can_neither_submit_nor_read(self, client, headers):
        before = job_ids(client)
        problem(client.post(FCM, json=SMALL, headers=headers), 403, "cross_site")
        problem(client.get("/v1/jobs", headers=headers), 403, "cross_site")
        assert job_ids(client) == before

    @pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-Proto", "X-Real-IP", "Via"])
    def test_a_proxy_is_answered_only_by_the_probes_or_with_a_key(self, client, keyed, header):
        problem(client.get("/v1/jobs", headers={header: "any"}), 403, "forwarded")
        assert client.get("/readyz", headers={header: "any"}).is_success
        assert keyed.client.get("/v1/jobs", headers={header: "any"}).is_success

    def test_a_link_may_be_followed_but_a_form_not_posted(self, client):
        navigating = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        assert client.get("/docs", headers=navigating).status_code == 200
        problem(client.post("/v1/cluster", files={"file": CSV}, headers=navigating), 403)

    @pytest.mark.parametrize("host", ["rebound.example:8000", "localhost.rebound.example"])
    def test_a_name_that_could_be_rebound_is_refused(self, client, host):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        body = problem(client.get("/v1/jobs", headers=headers), 403, "unknown_host")
        assert "SOFTMEANS_ALLOWED_HOSTS" in body["detail"]
        assert client.get("/healthz", headers=headers).status_code == 200

    @pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "[::1]:8000", "127.0.0.1"])
    def test_the_servers_own_pages_are_let_in(self, client, host):
        headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        succeeded(client.post(FCM, json=SMALL, headers=headers))


class TestBeyondLoopback:
    def test_a_key_is_made_printed_once_and_kept(self, start_server):
        first = start_server(host="0.0.0.0", ready=False)
        (header,) = re.findall(r"Authorization: (Bearer \S{32,})", first.stdout)
        problem(first.client.get("/v1/jobs"), 401)
        assert stat.S_IMODE((first.data_dir / "api-key").stat().st_mode) == 0o600
        first.kill()

        second = start_server(host="0.0.0.0", ready=False, data_dir=first.data_dir)
        assert second.client.get("/v1/jobs", headers={"Authorization": header}).is_success
        assert header.split()[1] not in first.stderr + second.stderr + second.stdout

    def test_going_without_takes_a_setting(self, start_server):
        client = start_server(
            host="0.0.0.0", ready=False, allow_anonymous=True, allowed_hosts="clusters.example"
        ).client
        assert client.get("/v1/jobs", headers={"Host": "clusters.example:8000"}).is_success
        assert client.get("/v1/jobs", headers={"Origin": "https://clusters.example"}).is_success
        problem(client.get("/v1/jobs", headers={"Host": "other.example"}), 403)
