"""Tables, tests and predictions from an estimate."""
