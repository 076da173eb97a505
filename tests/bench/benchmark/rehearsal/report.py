"""Markdown tables and targets."""

from collections.abc import Mapping

from benchmark.timing import Scores


def table(heading: str, rows: Mapping[str, Mapping[str, str]]) -> None:
    """Prints rows by their titles. Each has the same columns."""
    columns = list(next(iter(rows.values())))
    print(f"\n| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for title, cells in rows.items():
        print(f"| {title} | {' | '.join(cells[column] for column in columns)} |")
    print(flush=True)


def size(count: float) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


class Targets(Scores):
    def at_most(self, title: str, value: float, limit: float) -> None:
        print(f"- {title}: {value:,.2f} (target: at most {limit:g})", flush=True)
        if value > limit:
            self.missed.append(title)
