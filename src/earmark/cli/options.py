"""The options that commands share, as annotations for their parameters."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    str | None,
    typer.Option("--data", help="The store: a folder or a database URL.", metavar="FOLDER|URL"),
]
Config = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings.", metavar="FILE")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
User = Annotated[str, typer.Option("--user", help="Whose memory it is.")]
