"""The `scema-memory` command."""
