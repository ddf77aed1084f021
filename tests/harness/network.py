"""A network with nothing in it but loopback, so that the client cannot reach any real service."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

_CLONE_NEWUSER, _CLONE_NEWNET = 0x1000_0000, 0x4000_0000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1

_private_networks = set()


def in_private_network():
    return os.readlink("/proc/thread-self/ns/net") in _private_networks


def enter_private_network():
    """Move this thread there for good, with every thread and process that it starts later.

    Users other than root need a user namespace too, which only a single-threaded process gets.
    """
    if in_private_network():
        return
    user, group = os.geteuid(), os.getegid()
    libc = ctypes.CDLL(None, use_errno=True)  # `os.unshare` needs Python 3.12
    if libc.unshare(_CLONE_NEWNET | (_CLONE_NEWUSER if user else 0)):
        reason = os.strerror(ctypes.get_errno())
        raise RuntimeError(f"The client runs only in a private network namespace: {reason}")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    _private_networks.add(os.readlink("/proc/thread-self/ns/net"))
