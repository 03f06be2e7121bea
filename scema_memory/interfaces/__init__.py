"""The command line, MCP and HTTP. They translate onto `MemoryStore` and hold no rules."""
