"""The objects that users hold, each a thin facade over the layers below."""
