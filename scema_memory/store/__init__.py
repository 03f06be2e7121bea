"""The verbs, and the work behind those that need more than a few lines."""
