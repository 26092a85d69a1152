"""The result of a benchmark that has figures of its own, rather than a score for each question."""

from pydantic import BaseModel, JsonValue
from rich.console import Console
from rich.table import Table
from rich.text import Text

from earmark import __version__


class Row(BaseModel):
    name: str
    condition: str
    """The column that it is shown in."""
    value: float
    unit: str = "%"
    n: int
    """How many clips or items it rests on."""
    interval: tuple[float, float] | None = None


class Scorecard(BaseModel):
    benchmark: str
    version: str = __version__
    rows: list[Row] = []
    notes: list[str] = []
    """What a reader must know, such as what was not run."""
    details: list[dict[str, JsonValue]] = []
    """A record for each item, for the JSON alone."""

    def show(self, console: Console) -> None:
        conditions = list(dict.fromkeys(row.condition for row in self.rows))
        table = Table("Measure", *conditions, "n", title=self.benchmark, title_justify="left")
        for name in dict.fromkeys(row.name for row in self.rows):
            found = {row.condition: row for row in self.rows if row.name == name}
            cells = [_cell(found[each]) if each in found else "" for each in conditions]
            counts = dict.fromkeys(f"{row.n:,}" for row in found.values())
            table.add_row(Text(name), *cells, " / ".join(counts))
        console.print(table)
        for note in self.notes:
            console.print(Text(note))


def _cell(row: Row) -> str:
    shown = f"{row.value:.{2 if abs(row.value) < 10 and row.unit != '%' else 1}f} {row.unit}"
    return f"{shown} ({row.interval[0]:.1f} to {row.interval[1]:.1f})" if row.interval else shown
