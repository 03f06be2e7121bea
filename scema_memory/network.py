"""Connections to a Qdrant server or to our own service."""

from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

_MOST_KEPT = 64  # connections to one address


def pool_for(url: str, ca_file: Path | None = None) -> urllib3.PoolManager:
    """Through the proxy that the environment names, if any. It retries and redirects nothing."""
    parts = urlsplit(url)
    options = {"maxsize": _MOST_KEPT, "retries": False, "ca_certs": ca_file}
    if (proxy := getproxies().get(parts.scheme)) and not proxy_bypass(parts.netloc):
        return urllib3.ProxyManager(proxy, **options)  # type: ignore[arg-type]
    return urllib3.PoolManager(**options)  # type: ignore[arg-type]
