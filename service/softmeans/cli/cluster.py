"""`softmeans cluster`: its options."""

import csv
import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

_FIT, _READING, _OUTPUT, _SERVER = "Fitting", "Reading the file", "Output", "Server"


def _option(text: str, panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **settings)


def _name(text: str, panel: str = _FIT, metavar: str = "NAME") -> Any:
    return _option(text, panel, metavar=metavar)


def _file(text: str, *names: str) -> Any:
    return _option(text, _OUTPUT, *names, dir_okay=False, metavar="FILE")


def cluster(
    file: Annotated[
        Path,
        typer.Argument(
            help="CSV, xlsx, Parquet, Arrow, JSON or npy, perhaps gzipped; - is standard input.",
            exists=True,
            dir_okay=False,
            allow_dash=True,
            metavar="FILE",
        ),
    ],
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
    scale: Annotated[str | None, _name("standard, range, robust, rows or none.")] = None,
    missing: Annotated[str | None, _name("For rows with blanks: keep, drop or error.")] = None,
    fuzzifier: Annotated[float | None, _option("How soft memberships are; above 1.", _FIT)] = None,
    seed: Annotated[int | None, _option("Another seed gives other starts.", _FIT)] = None,
    time_limit: Annotated[float | None, _option("Seconds until the best so far.", _FIT)] = None,
    options: Annotated[
        str | None, _name("Any other fields of a fit request, or @FILE.", metavar="JSON")
    ] = None,
    sheet: Annotated[str | None, _name("A workbook sheet's name or number.", _READING)] = None,
    separator: Annotated[str | None, _name("A character, tab or space.", _READING, "TEXT")] = None,
    decimal: Annotated[str | None, _name("The decimal mark: . or ,", _READING, "MARK")] = None,
    date_order: Annotated[str | None, _name("dmy or mdy.", _READING, "ORDER")] = None,
    header: Annotated[
        bool | None, _option("Whether the first row holds names.", _READING, "--header/--no-header")
    ] = None,
    skip_rows: Annotated[int | None, _option("Rows above the table.", _READING)] = None,
    skip_footer: Annotated[int | None, _option("Rows below the table.", _READING)] = None,
    pad_rows: Annotated[bool, _option("Short rows end in blanks.", _READING, "--pad-rows")] = False,
    blank: Annotated[str | None, _name("More blanks: -999|none.", _READING, "TEXT")] = None,
    encoding: Annotated[str | None, _name("Such as windows-1252.", _READING)] = None,
    output: Annotated[
        Path | None,
        _file(
            "Memberships: .csv, .parquet, .arrow, .npy or .json; - prints CSV.", "--output", "-o"
        ),
    ] = None,
    join: Annotated[bool, _option("Add the input's columns to them.", _OUTPUT, "--join")] = False,
    details: Annotated[
        bool, _option("Add outlier flags and the like.", _OUTPUT, "--details")
    ] = False,
    threshold: Annotated[
        float | None, _option("Keep only rows with a membership this high.", _OUTPUT)
    ] = None,
    report: Annotated[Path | None, _file("An HTML report with plots.")] = None,
    model: Annotated[Path | None, _file("The model, for scoring new rows.")] = None,
    as_json: Annotated[bool, _option("Print the result as JSON.", _OUTPUT, "--json")] = False,
    quiet: Annotated[bool, _option("Print only warnings.", _OUTPUT, "--quiet", "-q")] = False,
    url: Annotated[
        str | None, _option("Run on this server, not here.", _SERVER, "--url", metavar="URL")
    ] = None,
    api_key: Annotated[
        str | None, _option("Its API key.", _SERVER, envvar="SOFTMEANS_API_KEY", metavar="KEY")
    ] = None,
) -> None:
    """Cluster the rows of a file, and describe the clusters."""
    from softmeans.cli.outputs import Outputs
    from softmeans.cli.running import run

    flags = {
        "clusters": _clusters(clusters),
        "algorithm": algorithm,
        "features": _names(features),
        "exclude": _names(exclude),
        "id_column": id_column,
        "weight_column": weight_column,
        "scale": scale,
        "missing": missing,
        "fuzzifier": fuzzifier,
        "seed": seed,
        "time_limit": time_limit,
        "sheet": sheet,
        "separator": separator,
        "decimal": decimal,
        "date_order": date_order,
        "header": header,
        "skip_rows": skip_rows,
        "skip_footer": skip_footer,
        "pad_rows": pad_rows or None,
        "blank": blank,
        "encoding": encoding,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    rows = {"join": join, "details": details, "threshold": threshold}
    outputs = Outputs.checked(file, output, rows, report, model, as_json=as_json, quiet=quiet)
    raise typer.Exit(run(file, _json_object(options) | given, outputs, url, api_key, list(flags)))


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
    return fields
