"""Unix sockets that are created again if a cleaner of /tmp deletes them."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NoReturn

LOOK_EVERY = 0.5


def listen(address: Path) -> socket.socket:
    """Listen on a socket that only its owner can use. Its folder is created again if it was deleted."""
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
                warn(f"the socket {address} was removed, and cannot be created again yet: {error}")
            has_warned = True
        else:
            warn(f"the socket {address} was removed, and has been created again")
            has_warned = False
