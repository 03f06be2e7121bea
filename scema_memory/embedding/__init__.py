"""Text to vectors, and the cache that spares doing it twice."""
