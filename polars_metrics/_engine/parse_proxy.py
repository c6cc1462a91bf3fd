"""`proxy=`: a call that reads the judge's label, and has the true one beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from polars_metrics._core.columns import Column
from polars_metrics._core.metric import Call
from polars_metrics._engine.arguments import Arguments
from polars_metrics._engine.frames import warn
from polars_metrics._engine.models import Model
from polars_metrics._stats.proxy import CHANCE, LABEL, label_input


def proxy_of(model: object, options: Mapping[str, Any]) -> object:
    own = model.proxy if isinstance(model, Model) else None
    return options.get("proxy") if own is None else own


def with_proxy(
    call: Call[Column], model: object, arguments: Arguments, options: Mapping[str, Any]
) -> Call[Column]:
    if (proxy := proxy_of(model, options)) is None:
        return call
    name, chance = label_input(call), arguments.optional(CHANCE, options[CHANCE])
    aside = {LABEL: call.inputs[name], **({CHANCE: chance} if chance else {})}
    aside = {key: replace(given, may_be_null=True) for key, given in aside.items()}
    return call.with_inputs({**call.inputs, name: arguments.one("proxy", proxy), **aside})


def check_proxies(
    caller: str, y_true: object, models: Sequence[object], options: Mapping[str, Any]
) -> None:
    given = [x for model in models if (x := proxy_of(model, options)) is not None]
    problem = None
    if not given:
        problem = (
            "`label_probability` needs `proxy` too." if options.get(CHANCE) is not None else None
        )
    elif "proxy" not in options:
        problem = "only evaluate, compare, leaderboard and gate take a model with a `proxy`."
    elif len(given) < len(models):
        problem = "some models have a `proxy` and others none. Give each one, with pm.Model."
    elif options["per"] is not None:
        problem = (
            "`proxy` corrects a mean over rows, so it takes neither `per` nor `folds`. For rows "
            "that belong together, pass cluster=."
        )
    elif options["method"] != "auto":
        problem = "`proxy` has a method of its own, so leave out `method`."
    elif options[CHANCE] is not None and options["weight_kind"] == "frequency":
        problem = "`label_probability` is of one row, so it takes no frequency weights."
    if problem:
        raise ValueError(f"{caller}: {problem}")
    if y_true is None and sum(x is options.get("proxy") for x in given) > 1:
        warn(
            f"{caller}: one `proxy` stands in for the scores of several models, so it cannot tell "
            "them apart. Give each its own, with pm.Model(score, proxy=...)."
        )
