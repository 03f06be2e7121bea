"""`python -m scema_memory` is the `scema-memory` command."""

from scema_memory.interfaces.cli.main import main

raise SystemExit(main())
