"""A state directory that can really fill."""
import ctypes
import errno
import os
from pathlib import Path

from qa.rig import process

CLONE_NEWNS = 0x20000


class Disk:
    """Moves this process, which must have one thread, into a mount namespace of its own."""

    def __init__(self, directory: Path) -> None:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS):
            raise OSError(ctypes.get_errno(), "cannot have a mount namespace")
        self._directory, self._ballast = directory, directory / "ballast"
        directory.mkdir(parents=True)
        process.run(["mount", "--make-rprivate", "/"], process.ROOT, {})
        process.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", directory], process.ROOT,
                    {})

    def close(self) -> None:
        process.run(["umount", "--lazy", self._directory], process.ROOT, {})

    def fill(self) -> bool:
        """False if a save is under way, or has just ended: it leaves room for the next."""
        with self._ballast.open("ab", buffering=0) as file:
            try:
                while file.write(bytes(os.sysconf("SC_PAGESIZE"))):
                    continue
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
        return not any(self._directory.glob("*.new")) and not os.statvfs(self._directory).f_bfree

    def is_full(self) -> bool:
        return self._ballast.exists()

    def free(self) -> None:
        self._ballast.unlink(missing_ok=True)
