"""Rebuild a store's catalog and index from its log: the same as `scema-memory rebuild`."""

import sys

from scema_memory.interfaces.cli.main import main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    if arguments and not arguments[0].startswith("-"):  # `replay.py ROOT`
        arguments.insert(0, "--root")
    raise SystemExit(main(["rebuild", *arguments]))
