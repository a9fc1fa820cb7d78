"""Keeps a respawned node off the Fast DDS shared-memory port of the process that was killed.

A publisher keeps writing to a dead subscriber's port until its watchdog sees the listener stuck in
waiting or in processing. A listener that is killed between the two is never seen (Fast DDS 2.14),
so a new process with the same port number matches that publisher, but receives nothing from it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_DIRECTORY = Path("/dev/shm")
_PORT_BASE, _DOMAIN_GAIN = 7400, 250  # of the RTPS port numbering
_MAX_RESERVED_COUNT = 32  # Fast DDS tries 100 ports


@contextmanager
def reserve_stale_ports(domain_id: int) -> Iterator[None]:
    """Lock the domain's newest ports that exist but have no owner, so that Fast DDS skips them.

    Fast DDS takes the first port whose lock file, `<port file>_el`, it can lock. Its check for a
    dead owner deletes that file, so the file's absence does not show that a port is safe.
    """
    with ExitStack() as stack:
        reserved_count = 0
        for path in _list_port_files(domain_id):
            with suppress(OSError):  # its owner is alive
                descriptor = os.open(f"{path}_el", os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                reserved_count += 1
            if reserved_count == _MAX_RESERVED_COUNT:
                break
        yield


def _list_port_files(domain_id: int) -> list[Path]:
    """Return the newest first."""
    first_port, creation_times_s = _PORT_BASE + _DOMAIN_GAIN * domain_id, {}
    for path in _DIRECTORY.glob("fast*_port*"):
        port = path.name.rpartition("_port")[2]
        if port.isdecimal() and 0 <= int(port) - first_port < _DOMAIN_GAIN:
            with suppress(OSError):  # its owner has just deleted it
                creation_times_s[path] = path.stat().st_mtime
    return sorted(creation_times_s, key=creation_times_s.__getitem__, reverse=True)
