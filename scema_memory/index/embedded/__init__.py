"""Qdrant Edge, inside this process."""
