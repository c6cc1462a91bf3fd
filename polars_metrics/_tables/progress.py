"""A progress bar for a search or a report, if one is asked for."""

import functools
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeAlias

from polars_metrics._core import options
from polars_metrics._core.extras import optional

Bar: TypeAlias = Callable[[Collection[Any]], Iterable[Any]]


def progress_bar(caller: str, progress: bool) -> Bar:
    options.flag(caller, "progress", progress)
    if not progress:
        return iter
    tqdm = optional("tqdm.auto", f"{caller}: `progress`", "report", "tqdm").tqdm
    return functools.partial(tqdm, desc=caller, unit="step")
