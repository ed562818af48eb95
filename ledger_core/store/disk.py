"""The file system as the writer sees it: a protocol, so that any fault can be staged."""

import errno
import fcntl
import os
import sys
from pathlib import Path
from typing import Protocol
from weakref import WeakSet


class WritableFile(Protocol):
    def write(self, data: bytes) -> int:
        """Append some of `data`, and say how much."""

    def sync(self) -> None:
        """Return once everything written is durable."""

    def lock(self) -> None:
        """Hold the file until it is closed or this process dies, so that readers can tell."""

    def close(self) -> None: ...


class FileSystem(Protocol):
    """Failures are `OSError`s. A name is durable only once its directory has been synced."""

    def exists(self, path: Path) -> bool: ...

    def make_directory(self, path: Path) -> None:
        """Create one private directory. It is no error if it exists."""

    def create(self, path: Path) -> WritableFile:
        """Create a new, private file."""

    def rename(self, source: Path, target: Path) -> None:
        """Move in one step, replacing a file at `target`."""

    def remove(self, path: Path) -> None: ...

    def sync_directory(self, path: Path) -> None: ...


def flush(descriptor: int) -> None:
    """Make an open file or directory durable."""
    if sys.platform == "darwin":  # pragma: no cover
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
            os.fsync(descriptor)
    else:
        os.fdatasync(descriptor)


class _LocalFile:
    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        _open_files.add(self)

    def write(self, data: bytes) -> int:
        if self._descriptor < 0:
            raise _closed()
        return os.write(self._descriptor, data)

    def sync(self) -> None:
        if self._descriptor < 0:
            raise _closed()
        flush(self._descriptor)

    def lock(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


def _closed() -> OSError:
    return OSError(errno.EBADF, "the file is closed, as it is in a forked process")


_open_files: WeakSet[_LocalFile] = WeakSet()


def _disown_files() -> None:
    # A forked child must neither write the ledger nor keep its lock alive.
    for file in list(_open_files):
        file.close()


os.register_at_fork(after_in_child=_disown_files)


class LocalDisk:
    def exists(self, path: Path) -> bool:
        return path.exists()

    def make_directory(self, path: Path) -> None:
        path.mkdir(mode=0o700, exist_ok=True)

    def create(self, path: Path) -> WritableFile:
        return _LocalFile(path)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink()

    def sync_directory(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            flush(descriptor)
        finally:
            os.close(descriptor)


def write_all(file: WritableFile, data: bytes) -> None:
    written = file.write(data)
    while written < len(data):
        written += file.write(data[written:])


def make_directories(disk: FileSystem, path: Path) -> None:
    """Create `path` and its missing parents, durably."""
    if not disk.exists(path):
        make_directories(disk, path.parent)
        disk.make_directory(path)
        disk.sync_directory(path.parent)


def publish(disk: FileSystem, path: Path, data: bytes) -> None:
    """Put a file in place durably, so that a reader finds all of it or none."""
    temporary = path.with_name(f".{os.urandom(8).hex()}.tmp")
    file = disk.create(temporary)
    try:
        write_all(file, data)
        file.sync()
    finally:
        file.close()
    disk.rename(temporary, path)
    disk.sync_directory(path.parent)
