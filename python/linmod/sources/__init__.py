"""Where a model's rows come from: memory, batches, a Dask cluster, or nowhere once it is saved."""

from .memory import InMemory
from .source import ABSENT, Reading, Role, RowSource

__all__ = ["ABSENT", "InMemory", "Reading", "Role", "RowSource"]
