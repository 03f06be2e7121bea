"""The log folded into SQLite. Disposable."""
