"""The catalog projected into Qdrant, one collection a kind. Disposable."""
