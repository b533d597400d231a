"""Reading and writing .npz files, and fitting their arrays to a graph's dtypes."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from opweld._arrays import numpy_dtype
from opweld._errors import DtypeError, FileError
from opweld.files.disk import naming, regular_size, replacing

Array = np.ndarray[Any, Any]


def read_archive(path: str) -> dict[str, Array]:
    with naming(path):
        regular_size(Path(path))
        try:
            with zipfile.ZipFile(path) as archive:
                return {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
        except (OSError, MemoryError):
            raise
        except Exception as error:  # zipfile, each of its codecs and NumPy have their own
            raise FileError(f"it is cut short, or not an .npz of plain arrays: {error}") from None


def write_archive(path: str, arrays: Mapping[str, Array]) -> None:
    # np.savez takes the names as keywords, so it cannot store one called `file`.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            stored = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, stored)


def as_numbers(name: str, array: Array, dtype: str) -> Array:
    """NumPy saves bfloat16 as two bytes of no type."""
    if dtype == "bfloat16" and array.dtype == np.dtype("V2"):
        return array.view(numpy_dtype(dtype))
    if array.dtype.kind not in "biuf" or (array.dtype == np.uint16 and "float16" in dtype):
        raise DtypeError(f"'{name}' is {array.dtype}; save it as numbers that {dtype} can hold")
    return array


def converted(name: str, array: Array, dtype: str) -> Array:
    """Floats may round. No other value may change."""
    array = as_numbers(name, array, dtype)
    if dtype == "unknown" or array.dtype == numpy_dtype(dtype):
        return array
    with np.errstate(all="ignore"):
        result = array.astype(numpy_dtype(dtype))
    lost = np.isfinite(array) & ~np.isfinite(result) if "float" in dtype else result != array
    if lost.any():
        raise DtypeError(f"'{name}' holds {array[lost][0]}, which its dtype, {dtype}, cannot hold")
    return result
