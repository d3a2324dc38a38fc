"""What `softmeans.cluster` returns, wherever the fit ran."""

import html
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar, cast

import orjson

from softmeans.errors import SoftmeansError
from softmeans.json_text import json_bytes
from softmeans.library import files
from softmeans.library.inputs import Data, Style
from softmeans.library.models import AssignedRows, Model, Prediction
from softmeans.schemas import result
from softmeans.schemas.downloads import MOST_PAGE_ROWS, DownloadOptions
from softmeans.wording import counted, printable

Value = TypeVar("Value")

_MOST_DESCRIPTIONS = 30


class Fit(Protocol):
    """A finished fit, here or on a server."""

    @property
    def algorithm(self) -> str: ...
    @property
    def job(self) -> str | None: ...
    @property
    def summary(self) -> result.Summary: ...
    def document(self) -> result.Summary: ...
    def row_arrays(self) -> Mapping[str, Any]: ...
    def download(self, options: DownloadOptions) -> Iterator[bytes]: ...
    def report(self) -> str: ...
    def model(self) -> Model: ...


class _Field(Generic[Value]):
    """An attribute that reads the result's field of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: "Result | None", owner: type) -> Value:
        return cast(Value, self if instance is None else instance._fit.summary.get(self._name))


class Result(AssignedRows):
    """A fit. From a server, the model, the report and a long table's rows come on first use."""

    algorithm_reason = _Field[str | None]()
    rows = _Field[int]()
    features = _Field[list[str]]()
    sizes = _Field[list[int]]()
    profiles = _Field[list[result.Profile]]()
    validity = _Field[result.Validity]()
    selection = _Field[result.Selection | None]()
    stability = _Field[result.Stability | None]()
    converged = _Field[bool]()
    iterations = _Field[int]()
    objective = _Field[float]()
    parameters = _Field[dict[str, Any]]()
    warnings = _Field[list[result.WarningEntry]]()

    def __init__(self, fit: Fit, style: Style) -> None:
        self._fit, self._style = fit, style
        self.algorithm = fit.algorithm
        self.job = fit.job  # The id under which a server keeps the fit.

    @cached_property
    def centers(self) -> Any:
        """In the columns' own units: an array for an array, else a pandas or polars frame."""
        return self._style.centers(self._fit.summary["centers"], self.features)

    @cached_property
    def document(self) -> dict[str, Any]:
        """The whole `result` as the HTTP API gives it, with each algorithm's own fields."""
        return dict(orjson.loads(json_bytes(self._fit.document())))

    @cached_property
    def model(self) -> Model:
        return self._fit.model()

    def predict(self, data: Data, **options: Any) -> Prediction:
        """Score new rows: see `Model.predict`."""
        return self.model.predict(data, **options)

    def save(self, file: files.File) -> None:
        """Save the model, for `softmeans.load`, `softmeans predict` or any server."""
        self.model.save(file)

    def write(self, file: files.File, **options: Any) -> None:
        """Write each row's id, cluster and memberships, in the format that the suffix names.

        The options are a download's: `join`, `details`, `threshold` and `format`.
        """
        asked = files.row_options(DownloadOptions, file, options)
        files.write(file, self._all_pages(asked) if asked.is_json else self._fit.download(asked))

    def report(self, file: files.File | None = None) -> str:
        """One self-contained HTML page with plots. It is also written to `file`, if given."""
        if file is not None:
            files.write(file, [self._page.encode()])
        return self._page

    @cached_property
    def _page(self) -> str:
        return self._fit.report()

    def _arrays(self) -> Mapping[str, Any]:
        return self._fit.row_arrays()

    def _all_pages(self, options: DownloadOptions) -> Iterator[bytes]:
        """One JSON array of every page's rows."""
        offset = 0
        while offset is not None:
            asked = options.model_copy(update={"offset": offset, "limit": MOST_PAGE_ROWS})
            page = orjson.loads(b"".join(self._fit.download(asked)))
            yield (b"," if offset else b"[") + orjson.dumps(page["items"])[1:-1]
            offset = page["next_offset"]
        yield b"]\n"

    def _repr_html_(self) -> str | None:
        try:
            page = html.escape(self._page)
        except SoftmeansError:
            return None  # The server no longer has the job, so the notebook shows the text.
        # The frame keeps the page's styles out of the notebook.
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:48em;border:0"></iframe>'

    def __repr__(self) -> str:
        warnings = [f"Warning: {warning['message']}" for warning in self.warnings]
        return "\n".join(map(printable, [headline(self), *descriptions(self), *warnings]))


def headline(fit: Result) -> str:
    searched = fit.selection
    chosen = f" (the best of {searched['min']} to {searched['max']})" if searched else ""
    return (
        f"{counted(len(fit.sizes), 'cluster')}{chosen} in {counted(fit.rows, 'row')} "
        f"and {counted(len(fit.features), 'column')}, by {fit.algorithm}"
    )


def descriptions(fit: Result) -> list[str]:
    shown = [profile["description"] for profile in fit.profiles[:_MOST_DESCRIPTIONS]]
    more = len(fit.profiles) - len(shown)
    return shown + [f"and {counted(more, 'more cluster')}; see the report."] * bool(more)
