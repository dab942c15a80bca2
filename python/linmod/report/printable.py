"""The outputs that every report shares."""

from abc import ABC, abstractmethod
from typing import IO

from linmod.report.grid import FilePath, Page, Sheet
from linmod.report.optional import OFFICE, require


class Printable(ABC):
    """Something that prints. Displays cut what is long; the `to_` methods never do."""

    # Each format is imported when it is used, to keep `import linmod` quick.

    @abstractmethod
    def _page(self, *, cut: bool) -> Page: ...

    @abstractmethod
    def _sheet(self, *, formats: bool) -> Sheet:
        """The values, for a file that has number formats or for one that has none."""

    def to_text(self) -> str:
        """What `print` shows, with nothing left out."""
        from linmod.report import as_text

        return as_text.render(self._page(cut=False))

    def to_markdown(self) -> str:
        """Markdown, with a pipe table."""
        from linmod.report import as_markdown

        return as_markdown.render(self._page(cut=False))

    def to_latex(
        self, *, caption: str | None = None, label: str | None = None, bare: bool = False
    ) -> str:
        r"""LaTeX, for a document that has `\usepackage{booktabs}`.

        Scripts other than Latin pass through, and need XeLaTeX or LuaLaTeX with a suitable font.

        Args:
            caption: Plain text to stand in place of the title, in a numbered `table`.
            label: The name by which `\ref` finds that table.
            bare: Give only the `tabular`, with no title or notes, to wrap as you like.
        """
        from linmod.report import as_latex

        return as_latex.render(self._page(cut=False), caption, label, bare)

    def to_html(self) -> str:
        """An HTML fragment that carries its own style and takes its colours from the page."""
        from linmod.report import as_html

        return as_html.render(self._page(cut=False))

    def to_docx(self, path: FilePath | IO[bytes]) -> None:
        """Write a Word document, with the title and notes. It needs the extra `office`."""
        require("docx", "to_docx()", OFFICE)
        from linmod.report import as_word

        as_word.check_size(*self._sheet(formats=True).shape)
        as_word.write(self._page(cut=False), path)

    def to_excel(self, path: FilePath | IO[bytes]) -> None:
        """Write a workbook of unrounded numbers, with the title and notes. It needs `office`."""
        from linmod.report import as_sheet

        as_sheet.write_excel(self._sheet(formats=True), path)

    def to_csv(self, path: FilePath | IO[str]) -> None:
        """Write the labels and the unrounded numbers, in UTF-8.

        Text that a spreadsheet would run as a formula, such as `=1+1`, gets a `'` before it.
        """
        from linmod.report import as_sheet

        as_sheet.write_csv(self._sheet(formats=False), path)

    def __repr__(self) -> str:
        from linmod.report import as_text

        return as_text.render(self._page(cut=True))

    def _repr_html_(self) -> str:
        from linmod.report import as_html

        return as_html.render(self._page(cut=True))
