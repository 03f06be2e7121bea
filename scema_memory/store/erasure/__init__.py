"""Removes memories from the disk: the one place where a log is rewritten.

The store is copied without them, beside the one that serves, and the copy is swapped in.
"""
