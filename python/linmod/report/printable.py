"""The outputs that every report shares."""

from abc import ABC, abstractmethod

from linmod.report import as_html, as_latex, as_markdown, as_text
from linmod.report.grid import Page


class Printable(ABC):
    """Something that prints. Displays cut what is long; the `to_` methods never do."""

    @abstractmethod
    def _page(self, *, cut: bool) -> Page: ...

    def to_text(self) -> str:
        """What `print` shows, with nothing left out."""
        return as_text.render(self._page(cut=False))

    def to_markdown(self) -> str:
        """Markdown, with a pipe table."""
        return as_markdown.render(self._page(cut=False))

    def to_latex(self) -> str:
        r"""LaTeX, for a document that has `\usepackage{booktabs}`.

        Scripts other than Latin pass through, and need XeLaTeX or LuaLaTeX with a suitable font.
        """
        return as_latex.render(self._page(cut=False))

    def to_html(self) -> str:
        """An HTML fragment that carries its own style and takes its colours from the page."""
        return as_html.render(self._page(cut=False))

    def __repr__(self) -> str:
        return as_text.render(self._page(cut=True))

    def _repr_html_(self) -> str:
        return as_html.render(self._page(cut=True))
