"""The client of the HTTP service, and what the two agree on."""
