"""Data that come in batches. Each batch is reduced to moments, and the moments are merged."""

from .opening import open_source
from .source import Source
from .stream import Stream, fit_stream, update_stream

__all__ = ["Source", "Stream", "fit_stream", "open_source", "update_stream"]
