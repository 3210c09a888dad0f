"""Checks whether the disk that holds the logs has enough free bytes and inodes."""

import os
from pathlib import Path
from typing import NamedTuple

FREE_INODES = 100
LAST_RESERVE = 0.1
"""With less than this share of the required space free, the current routes could not finish writing their files."""


class Shortage(NamedTuple):
    text: str
    is_acute: bool


def shortage(logs: Path, megabytes: int) -> Shortage | None:
    folder = next(path for path in (logs.absolute(), *logs.absolute().parents) if os.path.exists(path))
    try:
        return shortage_of(os.statvfs(folder), logs, megabytes)
    except OSError as error:
        return Shortage(f"The disk that holds {logs} does not answer: {error.strerror}. Check its mount.", False)


def shortage_of(disk: os.statvfs_result, logs: Path, megabytes: int) -> Shortage | None:
    free = disk.f_bavail * disk.f_frsize / 1e6
    inodes = disk.f_favail if disk.f_files else FREE_INODES  # Btrfs and some network file systems count none.
    if free < megabytes:
        text = f"is full: {free:.0f} MB are free, and recovery.free_megabytes is {megabytes}. Free some space."
    elif inodes < FREE_INODES:
        text = f"is out of inodes: {inodes} are free, and loopd needs {FREE_INODES}. Delete some files."
    else:
        return None
    is_acute = free < LAST_RESERVE * megabytes or inodes < LAST_RESERVE * FREE_INODES
    return Shortage(f"The disk that holds {logs} {text}", is_acute)
