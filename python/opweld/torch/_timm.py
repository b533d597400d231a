"""Lamb in timm's optimizer factory."""

from __future__ import annotations

import dataclasses
import importlib

from opweld.torch._lamb import Lamb


def register_timm() -> list[str]:
    """Adds `opweldlamb`, `opweldlambc`, `opweldlambw` and so on to timm's optimizers: one for
    each of timm's LAMB variants but the cautious ones. Gives the names."""
    factory = importlib.import_module("timm.optim._optim_factory")
    registry = factory.default_registry
    known = registry.list_optimizers()
    names = []
    for theirs in map(registry.get_optimizer_info, known):
        if theirs.opt_class is factory.Lamb and not (theirs.defaults or {}).get("caution"):
            names.append(f"opweld{theirs.name}")  # timm drops all up to an underscore
            if names[-1] not in known:
                registry.register(dataclasses.replace(theirs, name=names[-1], opt_class=Lamb))
    return names
