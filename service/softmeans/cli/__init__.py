"""The `softmeans` command. Heavy imports wait until a command runs, so that --help is quick."""

import typer

from softmeans.cli import commands, serving

app = typer.Typer(
    help="Fuzzy clustering, as a service or straight from a file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(commands.cluster)
app.command()(commands.predict)
app.command()(serving.serve)
app.command()(serving.worker)


def main() -> None:
    app(prog_name="softmeans")
