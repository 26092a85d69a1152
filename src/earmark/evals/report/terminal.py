"""Results in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from earmark.evals.report.tables import tables
from earmark.evals.results import Results

_WIDE = 1_000


def show(results: Results, console: Console) -> None:
    """Print the tables. A data set's words are never read as markup or as escape codes."""
    for table in tables(results):
        drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(table.header):
            drawn.add_column(_plain(name), justify="right" if index else "left")
        for row in table.rows:
            drawn.add_row(*map(_plain, row))
        console.print(_plain(table.title), style="bold")
        if table.rows:
            # At its own width, since a figure that is cut or folded to fit can be misread.
            drawn.width = console.measure(
                drawn, options=console.options.update_width(_WIDE)
            ).maximum
            console.print(drawn, crop=False)
        console.print()
        for note in table.notes:
            console.print(_plain(note))
        if table.notes:
            console.print()


def _plain(text: str) -> Text:
    return Text("".join(filter(str.isprintable, text)))
