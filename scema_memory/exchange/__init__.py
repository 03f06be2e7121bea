"""Memories on their way in from, or out to, other files."""
