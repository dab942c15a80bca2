"""A page as LaTeX. It needs booktabs and no other package."""

import re
import unicodedata

from linmod.report.grid import Column, Grid, Number, Page
from linmod.report.strings import visible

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
# About how many characters fit across the text of an article, and between two columns.
_LINE_CHARACTERS = 70
_GUTTER_CHARACTERS = 2
_PAGE_ROWS = 40


def render(page: Page) -> str:
    title = _escape(page.title)
    lines = [
        "".join(_number(part) if isinstance(part, Number) else _escape(part) for part in line)
        for line in page.lines
    ]
    parts = [
        title and rf"\textbf{{{title}}}",
        _escape(page.grid.caption),
        _tabular(page.grid),
        _small([page.grid.legend]),
        "\\par\n".join(lines),
        _small(list(page.notes)),
    ]
    body = "\n\\par\\nopagebreak\\smallskip\n".join(filter(None, parts))
    return f"\\begin{{flushleft}}\n{body}\n\\end{{flushleft}}"


def _escape(text: str) -> str:
    # pdflatex knows accented letters only in their composed form.
    composed = unicodedata.normalize("NFC", visible(text))
    return _LIGATURE.sub(r"\1{}", composed.translate(_ESCAPES))


def _number(text: str) -> str:
    text = _EXPONENT.sub(r"{\\times}10^{\1\2}", text).replace("Inf", r"\infty")
    return f"${text}$" if any(sign in text for sign in "-<\\") else text


def _mark(mark: str) -> str:
    mark = re.sub(r"\*+", r"$^{\g<0>}$", mark).replace(" ", r"\,")
    return mark and rf"\rlap{{{mark}}}"


def _small(notes: list[str]) -> str:
    text = "\\par\n".join(_escape(note) for note in notes if note)
    return text and rf"{{\footnotesize {text}\par}}"


def _tabular(grid: Grid) -> str:
    columns = [grid.labels, *grid.columns]
    share = _prose_share(columns)
    strips = [_strip(column, share) for column in columns]
    heading, *rows = (" & ".join(cells) + r" \\" for cells in zip(*strips, strict=True))
    if grid.rule is not None:
        rows[grid.rule] = "\\midrule\n" + rows[grid.rule]
    top = [rf"\begin{{tabular}}{{{''.join(map(_alignment, columns))}}}", r"\toprule", heading]
    # A tabular cannot break across pages, so a long one would run off the foot of the first.
    pieces = [rows[start : start + _PAGE_ROWS] for start in range(0, len(rows), _PAGE_ROWS)]
    return "\n\\par\\medskip\n".join(
        "\n".join([*top, r"\midrule", *piece, r"\bottomrule", r"\end{tabular}"])
        for piece in pieces or [[]]
    )


def _alignment(column: Column) -> str:
    if column.mark_width:  # marks take no width of their own, so leave room for them
        return r"r@{\hspace{2.2em}}"
    return "r" if column.numeric else "l"


def _prose_share(columns: list[Column]) -> float:
    """The part of the line that each column of sentences may take."""
    plain = [column.width + column.mark_width for column in columns if not column.prose]
    free = 1 - (sum(plain) + _GUTTER_CHARACTERS * len(columns)) / _LINE_CHARACTERS
    return max(0.2, free / max(1, len(columns) - len(plain)))


def _strip(column: Column, share: float) -> list[str]:
    """The heading and the cells."""
    cells = [cell + _mark(mark) for cell, mark in column.entries(_escape, _number)]
    if column.prose:
        box = rf"\parbox[t]{{{share:.2f}\linewidth}}"
        cells = [rf"{box}{{\raggedright {cell}\strut\smallskip}}" for cell in cells]
    return [_escape(column.heading), *cells]
