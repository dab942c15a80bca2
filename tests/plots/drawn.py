"""Small data to plot, and ways to read what was drawn."""

import io
from functools import partial

import matplotlib as mpl
import numpy as np
from matplotlib.text import Text

close = partial(np.testing.assert_allclose, atol=1e-6)

X = np.arange(1.0, 9)
Y = np.array([3.0, 5, 4, 8, 7, 11, 10, 15])
Z = np.array([2.0, 1, 4, 3, 7, 5, 9, 6])
DATA = {"x": X, "y": Y, "z": Z, "g": list("aabaabbb"), "h": list("uvuvvuvu")}


def points(ax):
    clouds = [c for c in ax.collections if isinstance(c, mpl.collections.PathCollection)]
    return np.concatenate([cloud.get_offsets() for cloud in clouds]).T


def limits(ax, band, x):
    """The lower and upper edge of a band at one x."""
    vertices = ax.collections[band].get_paths()[0].vertices
    heights = vertices[vertices[:, 0] == x, 1]
    return heights.min(), heights.max()


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def draw(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return figure
