"""Where terms meet data: levels, contrasts, transforms and what they learn."""

from .build import build_design
from .design import Design, Recipe
from .program import Program
from .sample import FrameSample, Sample
from .variables import Factor, Numeric, Variable

__all__ = [
    "Design",
    "Factor",
    "FrameSample",
    "Numeric",
    "Program",
    "Recipe",
    "Sample",
    "Variable",
    "build_design",
]
