"""Least squares by conjugate gradients, for X that is sparse or too wide for a p by p matrix."""

from .fit import GradientFit, fit_gradient

__all__ = ["GradientFit", "fit_gradient"]
