"""The packages that only some features need."""

import importlib
from typing import Any


def optional(module: str, feature: str, extra: str, package: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as missing:
        raise ImportError(
            f"{feature} needs {package or module}. Run `pip install {package or module}`, or "
            f"install polars_metrics with its `{extra}` extra."
        ) from missing
