"""A page as LaTeX. It needs booktabs and no other package."""

import re
import unicodedata
from typing import NamedTuple

from linmod.errors import LinmodError
from linmod.report.grid import Column, Grid, Number, Page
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
_PAGE_ROWS = 40


class _Size(NamedTuple):
    command: str
    characters: int  # about how many fit across the text of an article
    gutter: float  # and between two columns


_SMALLEST = _Size(r"\footnotesize\setlength{\tabcolsep}{3pt}", 80, 1.4)
_SIZES = (_Size("", 68, 2.4), _Size(r"\small\setlength{\tabcolsep}{4pt}", 73, 1.8), _SMALLEST)


def render(page: Page, caption: str | None, label: str | None, bare: bool) -> str:
    if label is not None and not re.fullmatch(r"[\w:.+/ -]+", label):
        raise LinmodError(
            f'A label has letters, digits and signs, as in "tab:wages", not {label!r}.'
        )
    grid, is_numbered = page.grid, caption is not None or label is not None
    if bare and grid:
        if is_numbered:
            raise LinmodError("A bare tabular has no place for a caption or a label.")
        return _tabulars(grid, is_bare=True)
    lines = [
        "".join(_number(part) if isinstance(part, Number) else _escape(part) for part in line)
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
    if grid and len(grid.labels.cells) > _PAGE_ROWS:  # a float cannot break across pages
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


def _tabulars(grid: Grid, is_bare: bool = False) -> str:
    # Sentences read better beneath their row than squeezed into a column.
    prose = [column for column in grid.columns if column.prose]
    columns = [grid.labels, *(column for column in grid.columns if not column.prose)]
    strips = [_strip(column) for column in columns]
    size, spare = _type_size(columns)
    if spare < 0 and grid.labels.prose:
        share = max(0.2, (grid.labels.width + spare) / _SMALLEST.characters)
        strips[0] = [_wrapped(cell, share) for cell in strips[0]]
    heading, *rows = (" & ".join(cells) + r" \\" for cells in zip(*strips, strict=True))
    rows = [row + _sentences(prose, at, len(columns) + 1) for at, row in enumerate(rows)]
    for rule in grid.rules:
        rows[rule] = "\\midrule\n" + rows[rule]
    head, rows = [r"\toprule", heading, *rows[: grid.head], r"\midrule"], rows[grid.head :]
    # A spare last column takes up the width that the sentences need.
    alignment = "".join(map(_alignment, columns)) + ("l" if prose else "")
    # A tabular cannot break across pages, so a long one would run off the foot of the first.
    step = len(rows) + 1 if is_bare else _PAGE_ROWS
    pieces = [rows[start : start + step] for start in range(0, len(rows), step)]
    tables = "\n\\par\\medskip\n".join(
        _environment("tabular", "\n".join([*head, *piece, r"\bottomrule"]), f"{{{alignment}}}")
        for piece in pieces or [[]]
    )
    return f"{{{size.command}\n{tables}\\par}}" if size.command and not is_bare else tables


def _type_size(columns: list[Column]) -> tuple[_Size, float]:
    """The largest type in which the columns fit, and the characters that it leaves spare."""
    needed = sum(column.width + column.mark_width for column in columns)
    spares = [(size, size.characters - needed - size.gutter * len(columns)) for size in _SIZES]
    return next(((size, spare) for size, spare in spares if spare >= 0), spares[-1])


def _alignment(column: Column) -> str:
    if column.mark_width:  # marks take no width of their own, so leave room for them
        return r"r@{\hspace{2.2em}}"
    return "r" if column.numeric else "l"


def _wrapped(text: str, share: float) -> str:
    return rf"\parbox[t]{{{share:.2f}\linewidth}}{{\raggedright {text}\strut}}"


def _sentences(prose: list[Column], row: int, span: int) -> str:
    text = " ".join(_escape(column.cells[row]) for column in prose).strip()
    box = _wrapped(rf"\footnotesize {text}", 0.92)
    return text and f"\n\\multicolumn{{{span}}}{{r}}{{{box}}} \\\\ \\addlinespace"


def _strip(column: Column) -> list[str]:
    """The heading and the cells."""
    cells = [cell + _mark(mark) for cell, mark in column.entries(_escape, _number)]
    return [_escape(column.heading), *cells]
