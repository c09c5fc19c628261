"""What a directory lies on: its filesystem, and the kind of device under that."""

import os
import re
from pathlib import Path
from typing import Literal

from imread_benchmark.core.documents import Record
from imread_benchmark.core.text import path_text
from imread_benchmark.speedups.system.kernel import kernel_text, mounts

Kind = Literal["rotational", "ssd", "network", "memory", "unknown"]

_IN_MEMORY = re.compile(r"tmpfs|ramfs|devtmpfs|z?ram\d+")
_ON_A_NETWORK = re.compile(
    r"nfs\d?|cifs|smb3|smbfs|afs|ceph|lustre|gpfs|beegfs|wekafs|panfs|9p|virtiofs|(nbd|rbd)\d+"
    r"|fuse\.(sshfs|gcsfuse|s3fs|rclone|glusterfs|juicefs|ceph-fuse|blobfuse2?|goofys)"
)
_VIRTUAL = re.compile(r"virtio|xen|vmbus|qemu|vmware|vbox|virtual|persistentdisk|amazon", re.I)
_WORDS = {"rotational": "a hard disk", "ssd": "an SSD", "network": "a network", "memory": "memory"}


class Disk(Record):
    filesystem: str
    kind: Kind
    device: str | None = None
    virtual: bool = False
    """A hypervisor's disk, with a cache of its own. Many call themselves rotational, untruly."""

    @property
    def medium(self) -> str:
        """What a configuration's ID holds of it."""
        return f"{self.filesystem}/{self.kind}"

    def __str__(self) -> str:
        if self.kind == "unknown":
            place = "a virtual disk" if self.virtual else "a device of unknown kind"
        else:
            place = "a virtual SSD" if self.virtual and self.kind == "ssd" else _WORDS[self.kind]
        where = f"{'in' if self.kind == 'memory' else 'on'} {place}"
        return f"{self.filesystem} {where}" + (f" ({self.device})" if self.device else "")


def describe_disk(path: Path, system: Path = Path("/")) -> Disk:
    """`system` holds proc/ and sys/."""
    path = Path(os.path.realpath(path))
    covering = [mount for mount in mounts(system / "proc/self") if path.is_relative_to(mount.point)]
    if not covering:
        return Disk(filesystem="unknown", kind="unknown")
    mount = max(reversed(covering), key=lambda m: len(m.point.parts))  # the last hides the others
    filesystem = path_text(mount.filesystem)
    if _IN_MEMORY.fullmatch(filesystem):
        return Disk(filesystem=filesystem, kind="memory")
    if _ON_A_NETWORK.fullmatch(filesystem):
        return Disk(filesystem=filesystem, kind="network")
    # btrfs gives its mounts numbers of their own, so the source's name is tried too.
    source = Path(os.path.realpath(mount.source)).name
    names = (f"sys/dev/block/{mount.device_number}", f"sys/class/block/{source}")
    block = next((system / name for name in names if (system / name / "dev").exists()), None)
    if block is None:
        return Disk(filesystem=filesystem, kind="unknown")
    leaves = _leaves(block.resolve())
    kinds = {_kind(leaf) for leaf in leaves}
    return Disk(
        filesystem=filesystem,
        kind=kinds.pop() if len(kinds) == 1 else "unknown",
        device=block.resolve().name,
        virtual=any(map(_is_virtual, leaves)),
    )


def _leaves(block: Path) -> list[Path]:
    """The whole devices under a partition, a RAID or a mapped device."""
    block = block.parent if (block / "partition").exists() else block
    below = [leaf for slave in block.glob("slaves/*") for leaf in _leaves(slave.resolve())]
    return below or [block]


def _kind(device: Path) -> Kind:
    if _IN_MEMORY.fullmatch(device.name):
        return "memory"
    if _ON_A_NETWORK.fullmatch(device.name):
        return "network"
    rotational = kernel_text(device / "queue/rotational").strip()
    if device.name.startswith("loop") or not rotational:
        return "unknown"
    return "ssd" if rotational == "0" else "unknown" if _is_virtual(device) else "rotational"


def _is_virtual(device: Path) -> bool:
    """A loop device counts: the file under it has pages of its own in the cache."""
    makers = (kernel_text(device / "device" / name) for name in ("vendor", "model"))
    bus = str(device).rpartition("/devices/")[2].removeprefix("virtual/")
    return device.name.startswith(("loop", "xvd")) or any(map(_VIRTUAL.search, (bus, *makers)))
