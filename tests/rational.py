"""Least squares and what follows from it, by the definitions, in exact arithmetic."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np


def exact(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values, dtype=float).astype(object))


def inverse(matrix):
    swept = matrix.copy()
    for k in range(len(swept)):
        pivot, row, column = swept[k, k], swept[k].copy(), swept[:, k].copy()
        swept -= np.outer(column, row) / pivot
        swept[k], swept[:, k], swept[k, k] = row / pivot, -column / pivot, 1 / pivot
    return swept


def roots(values):
    return np.array([math.sqrt(value) for value in values])


def diagonal(left, middle):
    return (left @ middle * left).sum(axis=1)


class RationalFit:
    def __init__(self, x, y, weights):
        self.x, self.y, self.weights = x, y, weights
        self.gram, self.moment = x.T * weights @ x, x.T * weights @ y
        self.bread = inverse(self.gram)
        self.coef = self.bread @ self.moment
        self.residuals = y - x @ self.coef
        self.rss = (weights * self.residuals) @ self.residuals
        self.df = len(y) - len(self.coef)
        # Each row's pull on the coefficients.
        self.pulls = (x.T * weights * self.residuals).T @ self.bread

    @cached_property
    def leverage(self):
        return diagonal(self.x, self.bread) * self.weights

    def change_without(self, rows):
        x, weights = self.x[rows], self.weights[rows]
        moment = self.moment - x.T * weights @ self.y[rows]
        return self.coef - inverse(self.gram - x.T * weights @ x) @ moment

    def covariance(self, kind, clusters=None, lags=0):
        n, pulls = len(self.y), self.pulls
        if kind == "classical":
            return self.bread * self.rss / self.df
        if kind == "HC2":
            return pulls.T / (1 - self.leverage) @ pulls
        if kind == "HC3":
            pulls = (pulls.T / (1 - self.leverage)).T
        if clusters is not None:
            members = [clusters == label for label in np.unique(clusters)]
            count = Fraction(len(members))
            if kind == "CR3":
                changes = np.array([self.change_without(rows) for rows in members])
                return changes.T @ changes * (count - 1) / count
            totals = np.array([pulls[rows].sum(axis=0) for rows in members])
            return totals.T @ totals * count / (count - 1) * (n - 1) / self.df
        total = pulls.T @ pulls
        for lag in range(1, lags + 1):
            lagged = pulls[lag:].T @ pulls[:-lag] * (1 - Fraction(lag, lags + 1))
            total = total + lagged + lagged.T
        return total
