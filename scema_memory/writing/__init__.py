"""From a caller's arguments to lines in the log."""
