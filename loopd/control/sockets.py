"""Unix sockets that outlast a cleaner of /tmp."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn

LOOK_EVERY = 0.5


def listen(address: Path) -> socket.socket:
    """For its owner alone. The folder is made again if it has gone."""
    folder = address.parent
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise PermissionError(f"{folder} now belongs to another user")
    listener = socket.create_server(str(address), family=socket.AF_UNIX)
    address.chmod(0o600)
    return listener


async def keep_listening(
    address: Path, replace: Callable[[socket.socket], Awaitable[None]], warn: Callable[[str], None]
) -> NoReturn:
    """Whenever the socket's file has gone, hand a new listener at that address to `replace`."""
    has_warned = False
    while True:
        await asyncio.sleep(LOOK_EVERY)
        if os.path.exists(address):
            continue
        try:
            await replace(listen(address))
        except OSError as error:
            if not has_warned:
                warn(f"the socket {address} was removed, and cannot be made again yet: {error}")
            has_warned = True
        else:
            warn(f"the socket {address} was removed, and has been made again")
            has_warned = False
