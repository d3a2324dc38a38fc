"""`softmeans cluster` and `softmeans predict`: flags for the Python interface."""

import csv
import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

import softmeans

_FIT, _READING, _OUTPUT, _SERVER = "Fitting", "Reading the file", "Output", "Server"

# The flags that are passed on under their own names.
_OF_READING = (
    *("sheet", "separator", "decimal", "date_order", "header"),
    *("skip_rows", "skip_footer", "pad_rows", "blank", "encoding"),
)
_OF_A_FIT = (
    *("algorithm", "id_column", "weight_column", "scale", "missing"),
    *("fuzzifier", "seed", "time_limit", *_OF_READING),
)
_OF_SCORING = ("target", "missing", *_OF_READING)
_OF_ROWS = ("join", "details", "threshold")


def _option(text: str, panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **settings)


def _name(text: str, panel: str = _FIT, metavar: str = "NAME") -> Any:
    return _option(text, panel, metavar=metavar)


def _file(text: str, *names: str) -> Any:
    return _option(text, _OUTPUT, *names, dir_okay=False, metavar="FILE")


def _input(text: str, metavar: str) -> Any:
    return typer.Argument(help=text, exists=True, dir_okay=False, allow_dash=True, metavar=metavar)


Rows = Annotated[
    Path,
    _input("CSV, xlsx, Parquet, Arrow, JSON or npy, perhaps gzipped; - is standard input.", "FILE"),
]
Sheet = Annotated[str | None, _name("A workbook sheet's name or number.", _READING)]
Separator = Annotated[str | None, _name("A character, tab or space.", _READING, "TEXT")]
Decimal = Annotated[str | None, _name("The decimal mark: . or ,", _READING, "MARK")]
DateOrder = Annotated[str | None, _name("dmy or mdy.", _READING, "ORDER")]
Header = Annotated[
    bool | None, _option("Whether the first row holds names.", _READING, "--header/--no-header")
]
SkipRows = Annotated[int | None, _option("Rows above the table.", _READING)]
SkipFooter = Annotated[int | None, _option("Rows below the table.", _READING)]
PadRows = Annotated[bool | None, _option("Short rows end in blanks.", _READING, "--pad-rows")]
Blank = Annotated[str | None, _name("More blanks: -999|none.", _READING, "TEXT")]
Encoding = Annotated[str | None, _name("Such as windows-1252.", _READING)]
Output = Annotated[
    Path | None,
    _file(
        "Memberships: .csv, .xlsx, .parquet, .arrow, .npy or .json; - prints CSV.", "--output", "-o"
    ),
]
Join = Annotated[bool | None, _option("Add the input's columns to them.", _OUTPUT, "--join")]
Details = Annotated[bool | None, _option("Add outlier flags and the like.", _OUTPUT, "--details")]
Quiet = Annotated[bool, _option("Print only warnings.", _OUTPUT, "--quiet", "-q")]


def cluster(
    context: typer.Context,
    file: Rows,
    clusters: Annotated[
        str | None,
        _option(
            "How many, or a range such as 2-8. By default, chosen.",
            _FIT,
            "--clusters",
            "-c",
            metavar="N",
        ),
    ] = None,
    algorithm: Annotated[str | None, _name("By default, the one that suits the columns.")] = None,
    features: Annotated[list[str] | None, _name("Columns to use: a,b,c.", metavar="NAMES")] = None,
    exclude: Annotated[list[str] | None, _name("Columns to leave out.", metavar="NAMES")] = None,
    id_column: Annotated[str | None, _name("The column that names the rows.")] = None,
    weight_column: Annotated[str | None, _name("A column of row weights.")] = None,
    scale: Annotated[
        str | None, _name("auto, standard, range, robust, rows, cosine, none.")
    ] = None,
    missing: Annotated[str | None, _name("For rows with blanks: keep, drop or error.")] = None,
    fuzzifier: Annotated[float | None, _option("How soft memberships are; above 1.", _FIT)] = None,
    seed: Annotated[int | None, _option("Another seed gives other starts.", _FIT)] = None,
    time_limit: Annotated[float | None, _option("Seconds until the best so far.", _FIT)] = None,
    options: Annotated[
        str | None, _name("Any other fields of a fit request, or @FILE.", metavar="JSON")
    ] = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    skip_footer: SkipFooter = None,
    pad_rows: PadRows = None,
    blank: Blank = None,
    encoding: Encoding = None,
    output: Output = None,
    join: Join = None,
    details: Details = None,
    threshold: Annotated[
        float | None, _option("Keep only rows with a membership this high.", _OUTPUT)
    ] = None,
    report: Annotated[Path | None, _file("An HTML report with plots.")] = None,
    model: Annotated[Path | None, _file("The model, for scoring new rows.")] = None,
    as_json: Annotated[bool, _option("Print the result as JSON.", _OUTPUT, "--json")] = False,
    quiet: Quiet = False,
    url: Annotated[
        str | None, _option("Run on this server, not here.", _SERVER, "--url", metavar="URL")
    ] = None,
    api_key: Annotated[
        str | None, _option("Its API key.", _SERVER, envvar="SOFTMEANS_API_KEY", metavar="KEY")
    ] = None,
) -> None:
    """Cluster the rows of a file, and describe the clusters."""
    from softmeans.cli.configuration import read_settings
    from softmeans.cli.targets import STANDARD_STREAM, check_targets, to_read, to_write
    from softmeans.cli.terminal import Terminal
    from softmeans.json_text import json_bytes
    from softmeans.library.files import write

    parsed = {
        "clusters": _clusters(clusters),
        "features": _names(features),
        "exclude": _names(exclude),
    }
    fields: dict[str, Any] = {} if as_json else {"include_rows": False}
    fields |= _json_object(options) | _given(context.params | parsed, (*_OF_A_FIT, *parsed))
    rows = _given(context.params, _OF_ROWS)
    printed = STANDARD_STREAM if as_json else None
    targets = {"--json": printed, "--output": output, "--report": report, "--model": model}
    check_targets({"the input": file}, targets, rows)
    if not url:
        read_settings()

    flags = [*_OF_A_FIT, *parsed, "url", "api_key"]
    terminal = Terminal(flags, stdout_is_taken=STANDARD_STREAM in targets.values())
    with terminal.running():
        progress = False if quiet else None
        result = softmeans.cluster(
            to_read(file), url=url, api_key=api_key, progress=progress, **fields
        )
        if output:
            result.write(to_write(output), **rows)
        if model:
            result.save(to_write(model))
        if report:
            result.report(to_write(report))
        if printed:
            document = {"algorithm": result.algorithm, "result": result.document}
            write(to_write(printed), [json_bytes(document), b"\n"])
        elif not quiet:
            written = [path for path in targets.values() if path and path != STANDARD_STREAM]
            terminal.summarise(result, written)
        terminal.warn(result.warnings)


def predict(
    context: typer.Context,
    model: Annotated[Path, _input("A model, as `softmeans cluster --model` saves it.", "MODEL")],
    file: Rows,
    target: Annotated[str | None, _name("A column to estimate from the others.", "Scoring")] = None,
    missing: Annotated[str | None, _name("For blanks: keep, drop or error.", "Scoring")] = None,
    sheet: Sheet = None,
    separator: Separator = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    header: Header = None,
    skip_rows: SkipRows = None,
    skip_footer: SkipFooter = None,
    pad_rows: PadRows = None,
    blank: Blank = None,
    encoding: Encoding = None,
    output: Output = None,
    join: Join = None,
    details: Details = None,
    quiet: Quiet = False,
) -> None:
    """Score the rows of a file against a model, and say if they have drifted. Prints CSV."""
    from softmeans.cli.configuration import read_settings
    from softmeans.cli.targets import STANDARD_STREAM, check_targets, to_read, to_write
    from softmeans.cli.terminal import Terminal

    output, rows = output or STANDARD_STREAM, _given(context.params, _OF_ROWS)
    check_targets({"the model": model, "the input": file}, {"--output": output}, rows)
    read_settings()
    terminal = Terminal(_OF_SCORING, stdout_is_taken=output == STANDARD_STREAM)
    with terminal.running():
        fields = _given(context.params, _OF_SCORING)
        prediction = softmeans.load(to_read(model)).predict(to_read(file), **fields)
        prediction.write(to_write(output), **rows)
        if output != STANDARD_STREAM and not quiet:
            terminal.say(f"Wrote {output}")
        terminal.warn(prediction.warnings)


def _given(flags: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: flags[name] for name in names if flags.get(name) is not None}


def _clusters(text: str | None) -> int | dict[str, int] | str | None:
    if text is None or text == "auto":
        return text
    if not (found := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)):
        raise typer.BadParameter(
            "give a number, a range such as 2-8, or auto", param_hint="--clusters"
        )
    return {"min": int(found[1]), "max": int(found[2])} if found[2] else int(found[1])


def _names(lists: list[str] | None) -> list[str] | None:
    """Each is a line of CSV, so a name that holds a comma goes in double quotes."""
    return [name.strip() for names in csv.reader(lists) for name in names] if lists else None


def _json_object(text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    try:
        fields = json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except (ValueError, OSError, RecursionError) as error:
        raise typer.BadParameter(
            f"it is not readable JSON: {error}", param_hint="--options"
        ) from None
    if not isinstance(fields, dict):
        raise typer.BadParameter('give an object, such as {"seed": 1}', param_hint="--options")
    if own := fields.keys() & {"data", "url", "api_key", "progress"}:
        raise typer.BadParameter(f"`{min(own)}` is no option of a fit", param_hint="--options")
    return fields
