"""`softmeans.cluster`: one call, for a fit in this process or on a server."""

import os
from collections.abc import Mapping, Sequence, Set
from typing import Any, Literal

import orjson

from softmeans.errors import InvalidInputError
from softmeans.library.inputs import Data, Source, is_from
from softmeans.library.models import Model
from softmeans.library.progress import Progress
from softmeans.library.results import Result


def cluster(
    data: Data,
    clusters: int | range | Mapping[str, int] | Literal["auto"] | None = None,
    *,
    columns: Sequence[str] | None = None,
    url: str | None = None,
    api_key: str | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Result:
    """Cluster the rows of a table. Ctrl-C stops the fit, on a server too.

    Args:
        data: A pandas, polars or Arrow table, an array, a list of rows, a path or an open file.
            A Dask frame or array is fitted on its cluster.
        clusters: How many, or a range to choose from. By default the number is chosen.
        columns: Names for the columns of an array.
        url: A server to fit on, in place of this process.
        api_key: Its key. By default, SOFTMEANS_API_KEY.
        progress: Whether a long fit shows its progress. By default, in a terminal or a notebook.
        **options: `algorithm`, any field of its request, and any option for reading a file.
            Where a field names a job, as `align_with` does, pass an earlier result.

    Raises:
        SoftmeansError: The same subclass and `code` here as from a server.
    """
    fields, models = request_fields({"clusters": clusters, **options}, on_server=bool(url))
    with Progress(progress) as shown:
        if is_from("dask", data) and not url:
            from softmeans.library import distributed

            return distributed.fit(distributed.Partitioned(data, columns), fields, models, shown)
        source = Source.of(data, columns)
        if url:
            from softmeans.library.remote import Server

            server = Server(url, api_key or os.environ.get("SOFTMEANS_API_KEY"))
            return Result(server.fit(source, fields, shown), source.style)
        from softmeans.library import local

        return Result(local.fit(source, fields, models, shown), source.style)


def request_fields(
    options: Mapping[str, Any], *, on_server: bool = False
) -> tuple[dict[str, Any], dict[str, Model]]:
    """The options as the JSON that a server would get, and the models that stand in for jobs."""
    models: dict[str, Model] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Result) and on_server and value.job:
            return value.job
        if isinstance(value, Result | Model) and not on_server:
            name = f"model {len(models)}"
            models[name] = value.model if isinstance(value, Result) else value
            return name
        return _as_json(value)

    fields = {}
    for name, value in options.items():
        try:
            if value is not None:
                fields[name] = orjson.loads(orjson.dumps(value, plain, orjson.OPT_NON_STR_KEYS))
        except orjson.JSONEncodeError:
            detail = (
                f"`{name}` cannot be sent as it is. Use numbers, text, lists and dicts; "
                "and on a server, only results that it stores."
            )
            raise InvalidInputError.at("invalid_request", detail, field=name) from None
    return fields, models


def _as_json(value: Any) -> Any:
    if isinstance(value, range) and value.step == 1:
        return {"min": value.start, "max": value.stop - 1}
    if isinstance(value, Set):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "rows"):  # A polars frame, such as a result's centers.
        return value.rows()
    return (value.to_numpy() if hasattr(value, "to_numpy") else value).tolist()
