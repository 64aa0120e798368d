"""Stops with one line where the libraries have no wheels, before pip tries to compile them.

It has to run on any Python 3, to say that one is too old.
"""

import platform
import sys
import sysconfig

PYTHON = (3, 14)  # ONNX Runtime and LiteRT have no wheels for a later one


def numbers(version):
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


def lack(python, target, system):
    """`target` is what Python was built for, as in linux-x86_64. `system` is the version of glibc or of macOS."""
    if python != PYTHON:
        return f"Python {python[0]}.{python[1]}: use 3.14, as in PYTHON=python3.14"
    if target in ("linux-x86_64", "linux-aarch64"):
        return None if system >= (2, 28) else "a Linux without glibc 2.28 or later: use a newer Debian, or Docker"
    if target == "macos-arm64":
        return None if system >= (14,) else "macOS before 14 on Apple silicon: upgrade macOS"
    if target == "macos-x86_64":
        return "an Intel Mac: use Docker"
    if target == "win-amd64":
        return None
    if target.startswith("win"):
        return "this Python for Windows: install the x86-64 one, or use WSL"
    return f"{target}: use a 64-bit system on x86-64 or arm64, such as the 64-bit Raspberry Pi OS"


def this_machine():
    if sys.platform == "darwin":
        return f"macos-{platform.machine()}", numbers(platform.mac_ver()[0])
    # A 32-bit Raspberry Pi OS may run on a 64-bit kernel, which is what the machine's name tells.
    target = sysconfig.get_platform() + ("" if sys.maxsize > 2**32 else " with 32-bit programs")
    library, version = platform.libc_ver()
    return target, numbers(version) if library == "glibc" else ()


if __name__ == "__main__":
    cause = lack(sys.version_info[:2], *this_machine())
    sys.exit(cause and f"streamsed does not install with {cause}")
