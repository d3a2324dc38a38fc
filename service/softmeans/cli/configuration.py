"""The SOFTMEANS_* settings, as every command reads them."""

import typer
from pydantic import ValidationError

from softmeans.settings import Settings


def read_settings() -> Settings:
    """Name each faulty variable and exit, rather than show a traceback."""
    try:
        return Settings()
    except ValidationError as error:
        faults = {str(each["loc"][0]).upper(): each["msg"] for each in error.errors()}
        for name, message in faults.items():
            typer.echo(f"SOFTMEANS_{name}: {message}", err=True)
        raise typer.Exit(2) from None
