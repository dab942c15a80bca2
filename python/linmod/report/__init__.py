"""Tables, vectors and summaries, and how they print. No statistics are computed here."""
