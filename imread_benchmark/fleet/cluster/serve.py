"""Start a Dask scheduler, or a worker that stays out of the way of a measurement."""

import ipaddress
import re
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from imread_benchmark.core.errors import BenchmarkError, InputError

QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "30s",
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "30s",
    "distributed.admin.system-monitor.gil.enabled": False,
}
"""With its defaults, an idle worker takes several percent of a core."""


def require_dask() -> None:
    if not find_spec("distributed"):
        message = "a cluster needs Dask, which is not installed"
        raise InputError(message, "in the clone, run: uv tool install '.[cluster]'")


def check_address(address: str) -> None:
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", address)
    if not found or int(found[1]) > 65535:
        raise InputError(f"'{address}' is not a scheduler's address", "write tcp://HOST:8786")


def is_exposed(host: str) -> bool:
    """Whether others could reach it, and so run any code on it, with no TLS to stop them."""
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    return not (local or _protocol() == "tls")


def _protocol() -> str:
    from distributed.security import Security

    return "tls" if Security().require_encryption else "tcp"  # type: ignore[no-untyped-call]


def serve_scheduler(host: str, port: int, announce: Callable[[str], None]) -> None:
    from distributed import Scheduler

    make = partial(Scheduler, host=host, port=port, protocol=_protocol())
    _serve(make, announce, f"{host}:{port}")


def serve_worker(scheduler: str, host: str, scratch: str, announce: Callable[[str], None]) -> None:
    """No nanny: it would set thread and malloc variables, which change what is measured."""
    from distributed import Worker

    limits: dict[str, Any] = {"nthreads": 1, "memory_limit": 0, "death_timeout": 600}
    make = partial(Worker, scheduler, host=host, local_directory=scratch, **limits)
    _serve(make, announce, scheduler)


def _serve(make: Callable[..., Any], announce: Callable[[str], None], where: str) -> None:
    import asyncio  # slow to import, and the command line imports this file

    import dask

    async def serve() -> None:
        async with make(dashboard=False, dashboard_address="127.0.0.1:0") as server:
            announce(server.address)
            await server.finished()

    try:
        with dask.config.set(QUIET):
            asyncio.run(serve())
    except (OSError, RuntimeError, ValueError, TypeError) as error:
        cause = error.__cause__ or error
        raise BenchmarkError(f"{where}: {cause}", "check the address, --host and TLS") from error
