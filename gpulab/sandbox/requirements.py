"""What the machine needs before it can hold a sandbox."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from gpulab.errors import GpulabError, Problem, refuse

HOST_PACKAGES = (Path(__file__).parent / "host-packages.txt").read_text().split()

# A program or file that shows a package to be installed, where that is not a program of the package's name.
_EVIDENCE = {
    "apt-utils": "apt-ftparchive",
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "dnsmasq-base": "dnsmasq",
    "e2fsprogs": "mkfs.ext4",
    "iproute2": "ip",
    "libc6-dev": "/usr/include/stdio.h",
    "openssh-client": "ssh-keygen",
    "util-linux": "nsenter",
}
_BUILD_TOOLS = {
    "go": "install Go 1.27 from https://go.dev/dl",
    "micromamba": "install it as https://mamba.readthedocs.io describes",
}
_KERNEL_FEATURES = {
    "/proc/self/ns/user": ("user namespaces", "use a kernel with CONFIG_USER_NS"),
    "/dev/loop-control": ("loop devices", "run `modprobe loop`"),
    "/proc/sys/net/bridge": ("bridge filtering", "run `modprobe br_netfilter`"),
}
_INOTIFY_INSTANCES = 512


def check_machine(*, building: bool) -> None:
    """Reports everything that is missing at once. A warm cache needs no compilers."""
    if sys.platform != "linux":
        raise GpulabError("The sandbox needs Debian or Ubuntu. A virtual machine will do.")
    refuse([*_privileges(), *_packages(), *(_build_tools() if building else ()), *_kernel()])


def check_privileges() -> None:
    refuse(_privileges())


def _privileges() -> Iterator[Problem]:
    if os.geteuid() != 0:
        yield Problem("this user", "the sandbox needs root", 'run it with `sudo env "PATH=$PATH:/usr/sbin" ...`')


def _packages() -> Iterator[Problem]:
    evidence = {package: _EVIDENCE.get(package, package) for package in HOST_PACKAGES}
    if missing := {package: name for package, name in evidence.items() if not _exists(name)}:
        fix = f"run `apt-get install --no-install-recommends {' '.join(missing)}`"
        yield Problem("this machine", f"it lacks {', '.join(missing.values())}", fix)


def _exists(name: str) -> bool:
    return Path(name).exists() if name.startswith("/") else shutil.which(name) is not None


def _build_tools() -> Iterator[Problem]:
    for program, fix in _BUILD_TOOLS.items():
        if not _exists(program):
            yield Problem("this machine", f"it lacks {program}", fix)


def _kernel() -> Iterator[Problem]:
    for path, (feature, fix) in _KERNEL_FEATURES.items():
        if not _exists(path):
            yield Problem("this kernel", f"it lacks {feature}", fix)
    if int(Path("/proc/sys/fs/inotify/max_user_instances").read_text()) < _INOTIFY_INSTANCES:
        fix = f"run `sysctl fs.inotify.max_user_instances={_INOTIFY_INSTANCES}`"
        yield Problem("this kernel", "it allows too few inotify instances for all boards to share", fix)
