"""A page as LaTeX. It needs booktabs and no other package."""

import re
import unicodedata
from typing import NamedTuple

from linmod.errors import LinmodError
from linmod.report.grid import Grid, GridColumn, Numeral, Page
from linmod.report.strings import blank_digits, visible

_MATHEMATICS = {
    "~": r"\sim", "<": "<", ">": ">", "|": "|", "²": "^2", "³": "^3", "×": r"\times", "−": "-",
    "±": r"\pm", "√": r"\surd", "≥": r"\geq", "≤": r"\leq", "≈": r"\approx", "≠": r"\neq",
    "∞": r"\infty", "α": r"\alpha", "β": r"\beta", "λ": r"\lambda", "μ": r"\mu", "ρ": r"\rho",
    "σ": r"\sigma", "χ": r"\chi", "Δ": r"\Delta",
}  # fmt: skip
_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        **{sign: f"${command}$" for sign, command in _MATHEMATICS.items()},
        # These would be read as options of the line break or the rule before them.
        **{sign: f"{{{sign}}}" for sign in "[*"},
        # LaTeX's default font encoding lacks these.
        **{
            sign: rf"{{\fontencoding{{T1}}\selectfont {sign}}}"
            for sign in 'ĄąĘęĮįŲųǪǫÐðĐđÞþŊŋ«»‹›„‚"'
        },
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
    }
)
_LIGATURE = re.compile(r"([-,])(?=\1)")
_EXPONENT = re.compile(r"e\+?(-?)0*(\d+)")
# Where a name with no spaces may be broken.
_BREAK = re.compile(r":|\\_|(?<=[a-z])(?=[A-Z][a-z])")
_PAGE_ROWS = 40
# In characters: the narrowest that labels wrap to, and what a power of ten adds to a number.
_LEAST_LABEL, _TIMES_TEN = 20, 2


class _Size(NamedTuple):
    command: str
    characters: int  # about how many fit across the text of an article
    gutter: float  # and between two columns


_SIZES = (
    _Size("", 68, 2.4),
    _Size(r"\small\setlength{\tabcolsep}{4pt}", 73, 1.8),
    _Size(r"\footnotesize\setlength{\tabcolsep}{3pt}", 80, 1.4),
    _Size(r"\scriptsize\setlength{\tabcolsep}{2pt}", 86, 1.0),
)


def render(page: Page, caption: str | None, label: str | None, bare: bool) -> str:
    if not (isinstance(caption, str | None) and isinstance(label, str | None)):
        raise LinmodError(f"A caption and a label must be text, not {caption!r} and {label!r}.")
    if label is not None and not re.fullmatch(r"[\w:.+/ -]+", label):
        raise LinmodError(
            f'A label has letters, digits and signs, as in "tab:wages", not {label!r}.'
        )
    grid, is_numbered = page.grid, caption is not None or label is not None
    if bare and grid:
        if is_numbered:
            raise LinmodError("A bare tabular has no place for a caption or a label.")
        return _pieces(grid, len(grid.labels.cells) + 1)[0]
    lines = [
        "".join(_number(part) if isinstance(part, Numeral) else _escape(part) for part in line)
        for line in page.lines
    ]
    below = [
        _small([grid.legend] if grid else []),
        "\\par\n".join([*lines, *map(_escape, page.items)]),
        _small(list(page.notes)),
    ]
    above, table = (_escape(grid.caption), _tabulars(grid)) if grid else ("", "")
    if not is_numbered:
        title = page.title and rf"\textbf{{{_escape(page.title)}}}"
        return _environment("flushleft", _stacked([title, above, table, *below]))
    heading = rf"\caption{{{_escape(page.title if caption is None else caption)}}}"
    heading += rf"\label{{{label}}}" if label else ""
    if table.count(r" \\") > _PAGE_ROWS + 1:  # a float cannot break across pages
        as_table = r"\expandafter\def\csname @captype\endcsname{table}"
        heading = _environment("minipage", as_table + heading, r"{\linewidth}")
        return _environment("center", _stacked([heading, above, table, _box(below)]))
    body = _stacked([heading, above, table, _box(below)])
    return _environment("table", f"\\centering\n{body}", "[htbp]")


def _environment(name: str, body: str, option: str = "") -> str:
    return f"\\begin{{{name}}}{option}\n{body}\n\\end{{{name}}}"


def _stacked(parts: list[str]) -> str:
    return "\n\\par\\nopagebreak\\smallskip\n".join(filter(None, parts))


def _box(parts: list[str]) -> str:
    """Notes under a centred table."""
    text = _stacked(parts)
    return text and _environment("minipage", f"\\raggedright\n{text}", r"{0.9\linewidth}")


def _escape(text: str) -> str:
    # pdflatex knows accented letters only in their composed form.
    composed = unicodedata.normalize("NFC", visible(text))
    return _LIGATURE.sub(r"\1{}", composed.translate(_ESCAPES))


def _number(cell: str) -> str:
    text = _EXPONENT.sub(r"{\\times}10^{\1\2}", cell.rstrip()).replace("Inf", r"\infty")
    blank = blank_digits(cell, ".", "0")
    text = f"${text}$" if any(sign in text for sign in "-<\\") else text
    return text + (blank and rf"\phantom{{{blank}}}")


def _mark(mark: str) -> str:
    pieces = re.split(r"(\*+)", mark)
    mark = "".join(f"$^{{{piece}}}$" if "*" in piece else _escape(piece) for piece in pieces)
    return mark and r"\rlap{" + mark.replace(" ", r"\,") + "}"


def _small(notes: list[str]) -> str:
    text = "\\par\n".join(_escape(note) for note in notes if note)
    return text and rf"{{\footnotesize {text}\par}}"


def _tabulars(grid: Grid) -> str:
    """In the largest type that fits. Columns that the smallest has no room for continue below."""
    labels, count = grid.labels, len(grid.columns)
    size = next((size for size in _SIZES if _spare(grid, size) >= 0), _SIZES[-1])
    # Long labels wrap, to leave the columns room.
    room = int(min(labels.width, max(labels.width + _spare(grid, size), _LEAST_LABEL)))
    tables, start = [], 0
    for end in range(1, count + 1) or [0]:
        wider = grid._replace(columns=grid.columns[start : end + 1])
        if end == count or _spare(wider, size) + labels.width < room:
            share = room / size.characters if room < labels.width else 0
            tables += _pieces(grid._replace(columns=grid.columns[start:end]), _PAGE_ROWS, share)
            start = end
    text = "\n\\par\\medskip\n".join(tables)
    return f"{{{size.command}\n{text}\\par}}" if size.command else text


def _pieces(grid: Grid, step: int, label_share: float = 0) -> list[str]:
    """A tabular for every so many rows, since one cannot break across pages."""
    # Sentences read better beneath their row than squeezed into a column.
    prose = [column for column in grid.columns if column.prose]
    columns = [grid.labels, *(column for column in grid.columns if not column.prose)]
    strips = [[x + _mark(mark) for x, mark in own.entries(_escape, _number)] for own in columns]
    if label_share:
        breakable = (_BREAK.sub(r"\g<0>\\allowbreak{}", label) for label in strips[0])
        strips[0] = [_wrapped(label, label_share) for label in breakable]
    heading, *rows = (" & ".join(cells) + r" \\" for cells in zip(*strips, strict=True))
    rows = [row + _sentences(prose, at, len(columns) + 1) for at, row in enumerate(rows)]
    for rule in grid.rules:
        rows[rule] = "\\midrule\n" + rows[rule]
    head, rows = [r"\toprule", heading, *rows[: grid.head], r"\midrule"], rows[grid.head :]
    # A spare last column takes up the width that the sentences need.
    alignment = "".join(map(_alignment, columns)) + ("l" if prose else "")
    pieces = [rows[start : start + step] for start in range(0, len(rows), step)]
    return [
        _environment("tabular", "\n".join([*head, *piece, r"\bottomrule"]), f"{{{alignment}}}")
        for piece in pieces or [[]]
    ]


def _spare(grid: Grid, size: _Size) -> float:
    """The characters that a grid leaves of the text's width."""
    columns = [grid.labels, *(column for column in grid.columns if not column.prose)]
    powers = sum(own.numeric and any(map(_EXPONENT.search, own.cells)) for own in columns)
    letters = sum(own.width + own.mark_width + size.gutter for own in columns)
    return size.characters - letters - _TIMES_TEN * powers


def _alignment(column: GridColumn) -> str:
    if column.mark_width:  # marks take no width of their own, so leave room for them
        return r"r@{\hspace{2.2em}}"
    return "r" if column.numeric else "l"


def _wrapped(text: str, share: float) -> str:
    return rf"\parbox[t]{{{share:.2f}\linewidth}}{{\raggedright {text}\strut}}"


def _sentences(prose: list[GridColumn], row: int, span: int) -> str:
    text = " ".join(_escape(column.cells[row]) for column in prose).strip()
    box = _wrapped(rf"\footnotesize {text}", 0.92)
    return text and f"\n\\multicolumn{{{span}}}{{r}}{{{box}}} \\\\ \\addlinespace"
