"""What wires a coding agent to the store: its hooks and its settings."""
