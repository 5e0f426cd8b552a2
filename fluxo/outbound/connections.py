"""Pools of connections that keep to the address check and to the current deadline."""

import socket
import ssl
from functools import cache
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from fluxo.outbound import addresses, proxy
from fluxo.outbound.deadlines import Deadline

_CONNECT_SECONDS = 10


class _Guarded(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        if self.proxy:  # the operator chose it, so it may be private; `proxy.for_target` checks the target
            ips = addresses.resolve(self._dns_host, self.port)
            return addresses.connect_unchecked(f"the proxy {self.host}", ips, self.port, _CONNECT_SECONDS)
        return addresses.connect(self._dns_host, self.port, _CONNECT_SECONDS)

    def request(self, *args: Any, **kwargs: Any) -> None:
        if self.sock is not None and (deadline := Deadline.current()):
            deadline.watch(self.sock)  # kept alive from an earlier request
        super().request(*args, **kwargs)


class _GuardedTls(_Guarded, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Guarded


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _GuardedTls


@cache
def pools(proxy_url: str | None = None) -> urllib3.PoolManager:
    options: dict[str, Any] = {"num_pools": 200, "maxsize": 32, "ssl_context": ssl.create_default_context()}
    if proxy_url:
        headers = proxy.authorization(proxy_url)
        manager: urllib3.PoolManager = urllib3.ProxyManager(
            proxy.without_password(proxy_url), proxy_headers=headers, **options
        )
    else:
        manager = urllib3.PoolManager(**options)
    manager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
    return manager
