"""Checks of a fit against its rows."""
