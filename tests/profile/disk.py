"""A tree of files, a snapshot of it, and a program that changes it at random.

`python disk.py SEED COUNT` makes that many changes in the current folder. Many of them fail.
"""

import contextlib
import mmap
import os
import random
import shutil
import socket
import stat
import sys
import tempfile

_NAMES = ("a", "b", "c", "d \udce9\n")


def snapshot(root):
    """All that a program can see of each path, but its inode's number and its ctime."""
    seen, first_names = {}, {}
    for path in [root, *sorted(root.rglob("*"))]:
        found, content = path.lstat(), None
        if stat.S_ISLNK(found.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(found.st_mode):
            content = path.read_bytes(), found.st_nlink, first_names.setdefault(found.st_ino, path)
        names = os.listxattr(path, follow_symlinks=False)
        extended = {name: os.getxattr(path, name) for name in names}
        seen[path] = content, oct(found.st_mode), found.st_uid, found.st_mtime_ns, extended
    return seen


def plant(root, seed, *, hard_links=True):
    draw, files = random.Random(seed), []

    def fill(folder, depth):
        for path in (folder / name for name in draw.sample(_NAMES, 3)):
            kind = draw.random()
            if kind < (0.7, 0.4, 0)[depth]:
                path.mkdir(0o750)
                fill(path, depth + 1)
            elif kind > 0.9:
                path.symlink_to(draw.choice(_NAMES))
            elif kind > 0.8 and files and hard_links:
                path.hardlink_to(draw.choice(files))
            else:
                path.write_bytes(draw.randbytes(draw.choice((0, 10, 9000))))
                with contextlib.suppress(OSError):
                    os.setxattr(path, "user.old", b"1")
                path.chmod(draw.choice((0o644, 0o644, 0o755, 0o444)))
                files.append(path)
            os.utime(path, (1, draw.choice((10**9, 4 * 10**9))), follow_symlinks=False)

    root.mkdir()
    fill(root, 0)


def _changes(draw, *, hard_links):
    def path():
        """Links lead only downwards, so it stays in the tree."""
        known = [os.path.join(top, n) for top, dirs, files in os.walk(".") for n in dirs + files]
        fresh = os.path.join(*draw.choices(_NAMES, k=draw.choice((1, 1, 2, 2, 3))))
        return draw.choice(sorted(known)) if known and draw.random() < 0.5 else fresh

    def write(mode):
        with open(path(), mode) as file:
            file.write(draw.randbytes(20))

    def through_a_mapping():
        with open(path(), "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[0] ^= 1

    def while_it_is_open():
        with open(name := path(), "ab", buffering=0) as file:
            os.rename(name, path())
            file.write(b"late")
            file.truncate(draw.randrange(30))
            os.fchmod(file.fileno(), 0o640)

    def atomically():
        descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(name := path()) or ".")
        with open(descriptor, "wb") as file:
            file.write(b"whole")
        os.replace(temporary, name)

    def from_a_folder():
        folder = os.open(path(), os.O_DIRECTORY)
        os.close(os.open(draw.choice(_NAMES), os.O_CREAT | os.O_WRONLY | os.O_TRUNC, dir_fd=folder))
        os.rename(draw.choice(_NAMES), path(), src_dir_fd=folder)

    return [
        *(lambda mode=mode: write(mode) for mode in ("wb", "wb", "ab", "r+b", "xb")),
        *(through_a_mapping, while_it_is_open, atomically, from_a_folder),
        *[lambda: os.rename(path(), path())] * 5,
        *[lambda: os.makedirs(path())] * 3,
        *[lambda: os.link(path(), path(), follow_symlinks=False)] * hard_links,
        lambda: os.unlink(path()),
        lambda: os.rmdir(path()),
        lambda: shutil.rmtree(path()),
        lambda: shutil.copy2(path(), path()),
        lambda: os.truncate(path(), draw.randrange(30)),
        lambda: os.symlink(draw.choice(_NAMES), path()),
        lambda: os.chmod(path(), draw.choice((0o777, 0o700, 0o555, 0o400, 0))),
        lambda: os.chown(path(), 1234, -1, follow_symlinks=False),
        lambda: os.utime(path(), (5, 5), follow_symlinks=draw.random() < 0.5),
        lambda: os.setxattr(path(), draw.choice(("user.old", "user.new")), b"2"),
        lambda: os.removexattr(path(), "user.old"),
        lambda: socket.socket(socket.AF_UNIX).bind(path()),
    ]


if __name__ == "__main__":
    draw, done = random.Random(int(sys.argv[1])), 0
    changes = _changes(draw, hard_links="--no-hard-links" not in sys.argv)
    for _ in range(int(sys.argv[2])):
        with contextlib.suppress(OSError, ValueError):
            draw.choice(changes)()
            done += 1
    print(done)
