"""Who is let in: holders of a key or, on a server without keys, anyone but another site's page."""

import hmac
import ipaddress
from collections.abc import Mapping, Sequence
from functools import lru_cache

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from softmeans.api.problems import problem_response
from softmeans.errors import ForbiddenError, SoftmeansError, UnauthorizedError
from softmeans.settings import ANONYMOUS, Settings, key_digest

DOCS_ASSETS = "/docs/assets"

_PROXY_HEADERS = {b"forwarded", b"via", b"x-real-ip", b"true-client-ip", b"cf-connecting-ip"}
_PROBES = ("/healthz", "/readyz")
_DOCS = ("/", "/docs", "/openapi.json")


class AccessMiddleware:
    """Sets `state.owner`, or refuses the request before any of its body is read.

    It stands in front of the routes, so that a new route is closed unless it is listed here.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._owners = settings.owners()
        self._allows_anonymous = settings.allow_anonymous
        self._allowed_hosts = [_host_name(host) for host in settings.allowed_hosts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                scope["state"]["owner"] = self._owner(scope)
            except SoftmeansError as refusal:
                app = problem_response(Request(scope), refusal)
        await app(scope, receive, send)

    def _owner(self, scope: Scope) -> str | None:
        path = scope["path"].removeprefix(scope["root_path"])
        if path in _PROBES:
            return None
        headers = dict(scope["headers"])
        if not self._owners:
            if not self._allows_anonymous:
                _check_direct(headers)
            _check_host(headers, self._allowed_hosts)
            _check_site(scope["method"], headers, self._allowed_hosts)
            return ANONYMOUS
        if path in _DOCS or path.startswith((f"{DOCS_ASSETS}/", "/page/")):
            return None
        return _key_holder(headers.get(b"authorization", b""), self._owners)


def _key_holder(authorization: bytes, owners: Mapping[str, str]) -> str:
    scheme, _, key = authorization.partition(b" ")
    sent = key_digest(key.strip())
    matches = sum(hmac.compare_digest(sent, known) for known in owners)
    if scheme.lower() != b"bearer" or not matches:
        raise UnauthorizedError(
            "unauthorized", "Send one of this server's API keys as `Authorization: Bearer KEY`."
        )
    return owners[sent]


def _check_direct(headers: dict[bytes, bytes]) -> None:
    """A proxy on this machine lets in everyone whom listening on loopback was to keep out."""
    if any(name in _PROXY_HEADERS or name.startswith(b"x-forwarded-") for name in headers):
        raise ForbiddenError(
            "forwarded",
            "This request came through a proxy, and the server has no API keys. Set "
            "SOFTMEANS_API_KEYS or, to let in anyone who reaches the proxy, "
            "SOFTMEANS_ALLOW_ANONYMOUS=true.",
        )


def _host_name(authority: str) -> str:
    if authority.startswith("["):
        return authority[1:].partition("]")[0]
    return authority.partition(":")[0].lower()


@lru_cache(maxsize=64)
def _is_beyond_dns(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in ("", "localhost") or name.endswith(".localhost")
    return True


def _check_host(headers: dict[bytes, bytes], allowed: Sequence[str]) -> None:
    """Stop DNS rebinding, in which a site points its own name at this server to read from it."""
    name = _host_name(headers.get(b"host", b"").decode("latin-1"))
    if not (_is_beyond_dns(name) or name in allowed or "*" in allowed):
        raise ForbiddenError(
            "unknown_host",
            "Without API keys, this server answers only at localhost or an IP address. "
            "Add the name in the `Host` header to SOFTMEANS_ALLOWED_HOSTS, or set "
            "SOFTMEANS_API_KEYS.",
        )


def _check_site(method: str, headers: dict[bytes, bytes], allowed: Sequence[str]) -> None:
    """Refuse what a browser sends for another site's page, unless its user followed a link."""
    foreign = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")
    if method == "GET" and headers.get(b"sec-fetch-dest") == b"document":
        foreign = False
    if (origin := headers.get(b"origin")) is not None:
        authority = origin.partition(b"://")[2]
        # A proxy may rewrite `Host`, and leave the name that the user typed only in `Origin`.
        proxied = _host_name(authority.decode("latin-1")) in allowed
        foreign |= not (authority == headers.get(b"host") or proxied)
    if foreign:
        raise ForbiddenError(
            "cross_site",
            "Without API keys, this server does not answer pages of other sites. "
            "Call it from a program, or from its own /docs.",
        )
