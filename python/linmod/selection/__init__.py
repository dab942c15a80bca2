"""Refits, comparisons of fits, and the choice among them."""
