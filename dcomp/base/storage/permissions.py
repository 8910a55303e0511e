"""Who may use a local file, carried over to the file that replaces it."""

import contextlib
import contextvars
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

# Linux keeps a file's access control list here. The group bits of the mode are then only its upper bound.
_ACL = "system.posix_acl_access"


class Permissions(NamedTuple):
    mode: int
    owner: int
    group: int
    acl: bytes | None

    @classmethod
    def of(cls, file: Path | int) -> Self | None:
        """None if there is no such file, and on Windows, where a file takes after its folder."""
        if os.name != "posix":
            return None
        try:
            found = os.stat(file)
        except (FileNotFoundError, NotADirectoryError):
            return None
        acl = None
        with contextlib.suppress(OSError, AttributeError):
            acl = os.getxattr(file, _ACL)
        return cls(found.st_mode & 0o777, found.st_uid, found.st_gid, acl)

    def give_to(self, file: Path | int) -> None:
        """Where the group cannot be carried over, the file gets less, so that nobody gains by it."""
        mode = self.mode
        with contextlib.suppress(OSError):  # Only root may give a file away.
            os.chown(file, self.owner, -1)
        try:
            os.chown(file, -1, self.group)
        except OSError:
            # Another group gets what everyone had.
            mode &= stat.S_IRWXU if self.acl else ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        with contextlib.suppress(OSError):  # Disks such as exFAT have one mode for all files.
            if self.acl and mode == self.mode:
                os.setxattr(file, _ACL, self.acl)
            elif (now := self.of(file)) and now.acl:
                os.removexattr(file, _ACL)  # It came from the folder's default.
            os.chmod(file, mode)

    def guard(self, folder: Path) -> None:
        """Shut those out of a new folder who may not read a file with these permissions."""
        found = folder.stat()
        has_group = self.mode & stat.S_IRGRP and found.st_gid == self.group and not self.acl
        shut = (0 if has_group else stat.S_IRWXG) | (0 if self.mode & stat.S_IROTH else stat.S_IRWXO)
        with contextlib.suppress(OSError):
            folder.chmod(stat.S_IMODE(found.st_mode) & ~shut)


def strictest(permissions: Iterable[Permissions | None]) -> Permissions | None:
    """Those that leave the least to everyone, and then to the group."""
    return min(
        filter(None, permissions),
        key=lambda each: (each.mode & stat.S_IRWXO, each.mode & stat.S_IRWXG),
        default=None,
    )


_remembered: contextvars.ContextVar[Mapping[Path, Permissions | None]] = contextvars.ContextVar("permissions")


@contextlib.contextmanager
def remembering(files: Iterable[Path]) -> Iterator[None]:
    """In the block, one of these files that is removed and written again gets the permissions that it had.

    One that is new gets the strictest of the others'.
    """
    earlier = {file.resolve(): Permissions.of(file) for file in files}
    fallback = strictest(earlier.values())
    token = _remembered.set({file: own or fallback for file, own in earlier.items()})
    try:
        yield
    finally:
        _remembered.reset(token)


def permissions_for(target: Path) -> Permissions | None:
    """What a file that is written to `target` must get, or None if it is simply new."""
    return Permissions.of(target) or _remembered.get({}).get(target)
