"""Isolation for end-to-end tests: no network but loopback, no inherited environment, no real keys."""

import fcntl
import os
import secrets
import socket
import string
import struct
import sys
from pathlib import Path

_REEXECUTED = "TURNSTOP_TEST_NAMESPACE"
# From <linux/sockios.h> and <net/if.h>.
_SIOCGIFFLAGS = 0x8913
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 0x1
_IFREQ = struct.Struct("16sH22x")


def enter_network_namespace() -> None:
    """Re-execute this script in a new network namespace and bring loopback up. Call it first in `main`."""
    if _REEXECUTED not in os.environ:
        unshare = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-n", "-r"]
        environment = {**os.environ, _REEXECUTED: "1", "AWS_EC2_METADATA_DISABLED": "true"}
        os.execvpe("unshare", [*unshare, sys.executable, *sys.orig_argv[1:]], environment)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:

        def flags(interface: str) -> int:
            return int(_IFREQ.unpack(fcntl.ioctl(control, _SIOCGIFFLAGS, _IFREQ.pack(interface.encode(), 0)))[1])

        # A new namespace can hold tunnel devices besides `lo`, but none of them is up.
        connected = [name for _, name in socket.if_nameindex() if name != "lo" and flags(name) & _IFF_UP]
        if connected:
            sys.exit(f"not in an isolated network namespace: {', '.join(connected)} is up")
        fcntl.ioctl(control, _SIOCSIFFLAGS, _IFREQ.pack(b"lo", flags("lo") | _IFF_UP))


def clean_environment(home: Path) -> dict[str, str]:
    """Return an environment for a child process, with `home` as its home directory and nothing inherited."""
    home.mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(home),
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "AWS_EC2_METADATA_DISABLED": "true",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_TELEMETRY_DISABLED": "true",
        "DO_NOT_TRACK": "1",
    }


def made_up_key() -> str:
    """Return a random string in the format of an Anthropic API key."""
    alphabet = string.ascii_letters + string.digits + "-_"
    return "sk-ant-api03-" + "".join(secrets.choice(alphabet) for _ in range(93)) + "AA"
