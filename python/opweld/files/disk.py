"""Opening files with care, and writing them whole or not at all."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from opweld._errors import Error, FileError, locate

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Puts the path before the message of any error."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{os.fspath(path)}: {error.strerror or error}") from None
    except Error as error:
        locate(error, os.fspath(path))
        raise


def regular_size(path: Path) -> int:
    """Refuses pipes and devices, which may block or never end."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise FileError("it is not a regular file")
    return status.st_size


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete."""
    with naming(path):
        if os.path.exists(path) and not os.path.isfile(path):  # such as /dev/stdout
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise FileError("it is read-only")
        draft = target.with_name(f".opweld-{os.urandom(6).hex()}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def require_distinct(output: str | None, *sources: str | None) -> None:
    for source in filter(None, sources):
        with contextlib.suppress(OSError):  # either may not exist
            if output and os.path.samefile(output, source):
                raise FileError(f"{output}: it is also read, and writing would destroy it")


def real_folder(path: PathLike) -> Path:
    return Path(os.path.realpath(Path(path).parent))
