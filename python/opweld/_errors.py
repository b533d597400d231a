"""The exceptions, and which status of the C library gives which."""


class Error(Exception):
    """The base of all that opweld raises."""


class ArgumentError(Error, TypeError, ValueError):
    """A missing, surplus or unusable argument or attribute, or bad data such as a label."""


class DtypeError(Error, TypeError):
    """A dtype that a port does not take, or two that do not mix."""


class ShapeError(Error, ValueError):
    """Shapes that do not fit together."""


class GraphError(Error, ValueError):
    """A cycle, a dangling edge, a repeated name or a missing input."""


class UnsupportedError(Error, ValueError):
    """Something sound that opweld does not run."""


class LimitError(Error, ValueError):
    """Input past a stated limit."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class DeviceError(Error, RuntimeError):
    """The GPU, its driver or its compiler is missing or failed."""


class FileError(Error, ValueError):
    """A file that cannot be read as a graph, or cannot be written."""


# In the order of ow_status.
_BY_STATUS = (
    Error,
    ArgumentError,
    DtypeError,
    ShapeError,
    ArgumentError,
    ArgumentError,
    GraphError,
    UnsupportedError,
    LimitError,
    OutOfMemoryError,
    DeviceError,
)
for _kind in (*_BY_STATUS, FileError):
    _kind.__module__ = "opweld"


def from_status(status: int, message: str) -> Error:
    return _BY_STATUS[status](message)


def locate(error: BaseException, place: str) -> None:
    if isinstance(error, Error):
        error.args = (f"{place}: {error}",)
