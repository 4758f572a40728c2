"""Lay a summary out as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from canonpy.report.document import Facts, Grid, Part

WIDTH = 100
_USUAL_WIDTH = 88
_LABEL_WIDTH = 28  # Labels may take this much before columns move to a panel of their own.
_GAP = 2


def render(title: str, parts: Sequence[Part]) -> str:
    """Return text within `WIDTH` columns. A long label wraps, so none is ever cut."""
    lines = [title.center(_USUAL_WIDTH).rstrip(), "=" * _USUAL_WIDTH]
    for part in parts:
        if isinstance(part, Facts):
            indent = max(len(name) for name, _ in part.items) + 3
            for name, value in part.items:
                lines += _wrapped(value, f"{name}:".ljust(indent))
            lines.append("=" * _USUAL_WIDTH)
        elif isinstance(part, Grid):
            lines += ["", *_wrapped(part.title, ""), *_grid(part)]
        elif part.items:
            lines += ["", "Notes:"]
            for number, note in enumerate(part.items, 1):
                lines += _wrapped(note, f"[{number}] ")
    return "\n".join(lines)


def _printable(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def _wrapped(text: str, lead: str) -> list[str]:
    text = _printable(text)
    if len(lead) + len(text) <= _USUAL_WIDTH:
        return [lead + text]
    rest = " " * len(lead)
    return textwrap.wrap(
        text, _USUAL_WIDTH, initial_indent=lead, subsequent_indent=rest, break_on_hyphens=False
    )


def _grid(grid: Grid) -> Iterator[str]:
    labels = [_printable(label) for label in (grid.header[0], *grid.labels)]
    rows = [grid.header[1:], *grid.cells]
    widths = [max(map(len, column)) + _GAP for column in zip(*rows, strict=True)]
    longest = max(map(len, labels))
    for panel in _panels(widths, WIDTH - min(longest, _LABEL_WIDTH)):
        room = min(longest, WIDTH - sum(widths[panel]))
        spare = min((_USUAL_WIDTH - room - sum(widths[panel])) // len(widths[panel]), 8)
        padded = [width + max(spare, 0) for width in widths[panel]]
        rule = "-" * (room + sum(padded))
        yield rule
        for at, (label, row) in enumerate(zip(labels, rows, strict=True)):
            yield (label[:room].ljust(room) + "".join(map(str.rjust, row[panel], padded))).rstrip()
            for start in range(room, len(label), max(room - 2, 1)):
                yield "  " + label[start : start + room - 2]
            if at == 0:
                yield rule
    yield rule


def _panels(widths: Sequence[int], room: int) -> Iterator[slice]:
    """Split columns that do not fit side by side."""
    start = 0
    for end in range(1, len(widths)):
        if sum(widths[start : end + 1]) > room:
            yield slice(start, end)
            start = end
    yield slice(start, None)
