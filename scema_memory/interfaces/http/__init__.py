"""The HTTP service: the API, MCP over HTTP and the inspector. It needs the `serve` extra."""
