"""A model with no rows, as JSON. `docs/saved-models.md` gives the layout."""
