"""GE's graph files."""

from opweld.files.loading import FileGraph, load
from opweld.files.saving import save

__all__ = ["FileGraph", "load", "save"]
