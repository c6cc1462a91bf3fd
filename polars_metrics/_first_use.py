"""Public names whose modules are imported only when someone asks for them."""

import importlib
from collections.abc import Callable, Mapping


def module_hooks(
    names: dict[str, object], homes: Mapping[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. A name that is its own home is a module."""

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {__package__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__package__}.{homes[name]}")
        names[name] = module if homes[name] == name else getattr(module, name)
        return names[name]

    return load, lambda: sorted({*names, *homes})
