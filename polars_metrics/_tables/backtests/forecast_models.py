"""The models of a frame that is laid out as statsforecast's and its kin's are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.parameters import documented
from polars_metrics._engine.arguments import as_list
from polars_metrics._engine.frames import converted
from polars_metrics._engine.models import BOUND, Model
from polars_metrics._tables.backtests.with_scales import SCALES

# A model's columns, by their kind ("lo", "hi" or "q") and their percentage.
Bounds = Mapping[tuple[str, float], str]


@documented
def forecast_models(
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    level: float | None = None,
    exclude: str | Sequence[str] = ("unique_id", "ds", "cutoff", "y"),
) -> dict[str, Model]:
    """Find the models in a frame with Nixtla's column names, as a mapping for a table's `y_pred`.

    `ETS` is a point forecast, `ETS-lo-80` and `ETS-hi-80` are the ends of its 80% interval, and
    `ETS-q-10` and `ETS-median` are quantiles. The ends of all its intervals are quantiles too. A
    model with no point forecast uses its median. Every other numeric column is taken for a model,
    except `naive_mae` and `naive_mse`.

    Parameters
    ----------
    frame
        The forecasts. Only the names and dtypes of its columns are read.
    level
        Which interval `coverage` and `interval_score` read, as 0.8 or as Nixtla's 80. They need it
        if a model has several.
    exclude
        The numeric columns that are no models.

    Examples
    --------
    >>> cv = pl.DataFrame({"y": [1, 5], "ETS": [1, 3], "ETS-lo-80": [0, 2], "ETS-hi-80": [2, 4]})
    >>> table = pm.evaluate(cv, "y", pm.forecast_models(cv), ["mae", "interval_score"])
    >>> table["model", "value"].rows()
    [('ETS', 1.0), ('ETS', 7.0)]
    """
    caller, percent = "forecast_models", None
    if level is not None:
        level = options.real(caller, "level", level, 0, 100)
        percent = level if level >= 1 else round(100 * level, 10)
    _, schema = converted(caller, frame, pl.all())
    skipped = {*as_list(exclude), *SCALES}
    names = [name for name, dtype in schema.items() if dtype.is_numeric() and name not in skipped]
    found: dict[str, dict[tuple[str, float], str]] = defaultdict(dict)
    for name in names:
        if bound := BOUND.fullmatch(name):
            found[bound["model"]][bound["kind"], float(bound["percent"])] = name
    # Without bounds beside it, a name that ends so is a model's own.
    medians = {f"{model}-median": model for model in found}
    for name in filter(medians.__contains__, names):
        found[medians[name]]["q", 50] = name
    owners = {name: model for model, bounds in found.items() for name in bounds.values()}
    models = [x for x in dict.fromkeys(owners.get(x, x) for x in names) if x not in skipped]
    if not models:
        raise ValueError(
            f"{caller}: no numeric column is left for a model in {schema.names()[:30]}."
        )
    levels = sorted({x for model in models for kind, x in found[model] if kind != "q"})
    if percent is not None and percent not in levels:
        held = ", ".join(f"{x:g}%" for x in levels) or "none"
        raise ValueError(
            f"{caller}: no interval has the `level` {percent:g}%. The frame has {held}."
        )
    if len(levels) == 1:
        [percent] = levels
    return {x: _model(x if x in names else None, found[x], percent) for x in models}


def _model(point: str | None, bounds: Bounds, percent: float | None) -> Model:
    quantiles = {}
    for (kind, x), name in bounds.items():
        other = {"lo": "hi", "hi": "lo", "q": "q"}[kind]
        if (other, x) not in bounds:
            raise ValueError(
                f"forecast_models: {name!r} is one end of an interval, and there is no "
                f"'-{other}-{x:g}' beside it. Add that column, or put this one in `exclude`."
            )
        share = {"lo": 50 - x / 2, "hi": 50 + x / 2, "q": x}[kind] / 100
        quantiles[round(share, 12)] = name
    interval = percent if percent is not None and ("lo", percent) in bounds else None
    return Model(
        point or quantiles.get(0.5),
        lower=None if interval is None else bounds["lo", interval],
        upper=None if interval is None else bounds["hi", interval],
        level=None if interval is None else round(interval / 100, 12),
        quantiles=dict(sorted(quantiles.items())) or None,
    )
