"""What can be read from plain text without a model. Pure."""
