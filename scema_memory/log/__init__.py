"""The four append-only files that are the only truth."""
