"""Where the pickles of version 0.1.0 look for their formula's class."""

from linmod.data import Frame

from ..dialect import problem


class FormulaProblem(problem.FormulaProblem):
    """That version fitted dates, and integers that pandas held as objects, as numbers."""

    @staticmethod
    def is_factor(name: str, frame: Frame) -> bool:
        return frame.column(name).kind in ("text", "category")
