"""Write a summary as HTML, LaTeX or CSV. In each, the user's text stays text."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from canonpy.report.document import Facts, Grid, Part

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
        "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    }
)
_GREEK = re.compile("[αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ]")
_LATEX_ROWS = 40  # A tabular cannot break across pages.
_LATEX_COLUMNS = 8


def to_html(title: str, parts: Sequence[Part]) -> str:
    """Return an HTML fragment, in ASCII so that it reads the same under any encoding."""

    def cell(tag: str, text: str, align: str) -> str:
        return f'<{tag} style="text-align:{align};padding:0 .6em">{html.escape(text)}</{tag}>'

    def row(label: str, cells: Iterable[str], tag: str = "td", align: str = "right") -> str:
        return f"<tr>{cell('th', label, 'left')}{''.join(cell(tag, c, align) for c in cells)}</tr>"

    table = '<table class="simpletable" style="margin-bottom:1em;border-collapse:collapse">'
    # The classes keep a notebook's MathJax from reading dollar signs in names.
    lines = [
        '<div class="canonpy tex2jax_ignore mathjax_ignore">',
        f"<h3>{html.escape(title)}</h3>",
    ]
    for part in parts:
        if isinstance(part, Facts):
            lines += [table, *(row(k, [v], align="left") for k, v in part.items), "</table>"]
        elif isinstance(part, Grid):
            lines += [
                table,
                '<caption style="text-align:left;caption-side:top;font-weight:bold;'
                f'white-space:nowrap">{html.escape(part.title)}</caption>',
                '<thead style="border-top:1px solid;border-bottom:1px solid">',
                row(part.header[0], part.header[1:], "th"),
                '</thead><tbody style="border-bottom:1px solid">',
                *map(row, part.labels, part.cells),
                "</tbody></table>",
            ]
        elif part.items:
            lines += ["<ol>", *(f"<li>{html.escape(note)}</li>" for note in part.items), "</ol>"]
    return "\n".join([*lines, "</div>"]).encode("ascii", "xmlcharrefreplace").decode()


def to_latex(title: str, parts: Sequence[Part]) -> str:
    """Return a LaTeX fragment that needs the booktabs package."""
    lines = [r"\begin{center}\textbf{" + _latex(title) + r"}\end{center}"]
    for part in parts:
        if isinstance(part, Facts):
            rows = [f"{{{_latex(name)}}} & {_latex(value)} \\\\" for name, value in part.items]
            lines += _tabular("", r"lp{0.7\linewidth}", rows)
        elif isinstance(part, Grid):
            lines += _latex_grid(part)
        elif part.items:
            notes = (r"\item{} " + _latex(note) for note in part.items)
            lines += [r"{\footnotesize\begin{enumerate}", *notes, r"\end{enumerate}}"]
    return "\n".join(lines)


def to_csv(title: str, parts: Sequence[Part]) -> str:
    """Return CSV, with an empty row between tables."""
    rows: list[Sequence[str]] = [[title]]
    for part in parts:
        if isinstance(part, Facts):
            rows += [[name, _inert(value)] for name, value in part.items]
        elif isinstance(part, Grid):
            rows += [[], [_inert(part.title)], [_inert(heading) for heading in part.header]]
            rows += [
                [_inert(label), *cells]
                for label, cells in zip(part.labels, part.cells, strict=True)
            ]
        elif part.items:
            rows += [[], *([_inert(note)] for note in part.items)]
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(rows)
    return out.getvalue()


def _inert(text: str) -> str:
    """Keep a spreadsheet from running text as a formula."""
    text = text.replace("\r", "\\r")
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _latex(text: str) -> str:
    def greek(match: re.Match[str]) -> str:
        name = unicodedata.name(match[0]).split()[-1].lower().replace("lamda", "lambda")
        return f"$\\{name.title() if match[0].isupper() else name}$"

    escaped = " ".join(text.split()).translate(_LATEX)
    return _GREEK.sub(greek, re.sub(r"([-',])(?=\1)", r"\1{}", escaped))


def _latex_grid(grid: Grid) -> Iterator[str]:
    def row(label: str, cells: Iterable[str]) -> str:
        # Braces keep a leading [ or * from being read as part of the line break before it.
        texts = (re.sub("^-", "$-$", _latex(each)) for each in cells)
        return " & ".join([f"{{{breakable(label)}}}", *texts]) + r" \\"

    def breakable(label: str) -> str:
        if len(label) <= 18:
            return _latex(label)
        return r"\allowbreak{}".join(map(_latex_word, re.findall(".{1,6}", label, re.DOTALL)))

    first = "l" if max(map(len, grid.labels), default=0) <= 18 else r"p{0.25\linewidth}"
    for left in range(0, len(grid.header) - 1, _LATEX_COLUMNS):
        columns = slice(left, left + _LATEX_COLUMNS)
        header = grid.header[1:][columns]
        body = [
            row(label, cells[columns]) for label, cells in zip(grid.labels, grid.cells, strict=True)
        ]
        for top in range(0, len(body), _LATEX_ROWS):
            rows = [row(grid.header[0], header), r"\midrule", *body[top : top + _LATEX_ROWS]]
            yield from _tabular(grid.title, first + "r" * len(header), rows)


def _latex_word(text: str) -> str:
    return "\\ ".join(map(_latex, text.split(" ")))


def _tabular(title: str, columns: str, rows: Sequence[str]) -> list[str]:
    caption = [rf"\textbf{{{_latex(title)}}}\par\nopagebreak\smallskip"] if title else []
    start = [r"\begin{center}\footnotesize\setlength{\tabcolsep}{4pt}", *caption]
    table = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *rows, r"\bottomrule"]
    return [*start, *table, r"\end{tabular}", r"\end{center}"]
