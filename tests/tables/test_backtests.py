"""`with_scales`, `forecast_models` and the scaled losses."""

from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same, nan_as_none, unread
from polars.testing import assert_frame_equal
from utilsforecast import evaluation, losses

import polars_metrics as pm
from polars_metrics import reference

BadData = pl.exceptions.InvalidOperationError
FOLD, DAY = ["unique_id", "cutoff"], timedelta(days=1)
LAYOUT = {"per": "unique_id", "order_by": "ds", "cutoff": "cutoff", "season": 7}


def _backtest():
    """Five series in three folds, with two models and two levels, as statsforecast gives them."""
    rng, days = (
        np.random.default_rng(0),
        pl.select(pl.date_range(date(2024, 1, 1), date(2024, 2, 29)).alias("ds")),
    )
    history = (
        pl.DataFrame({"unique_id": list("abcde")}).join(days, how="cross").sort("unique_id", "ds")
    )
    history = history.with_columns(y=rng.gamma(5, np.repeat([1, 3, 9, 27, 81], 60)))
    cutoffs = pl.DataFrame({"cutoff": [date(2024, 2, day) for day in (8, 15, 22)]})
    cv = history.join(cutoffs, how="cross").filter(
        (pl.col("ds") - pl.col("cutoff")).is_between(DAY, 7 * DAY)
    )
    for model in ("ETS", "Theta"):
        point = cv["y"] * rng.lognormal(0.1, 0.3, len(cv))
        ends = {
            f"{model}-{end}-{x}": point * (1 + sign * x / 300)
            for x in (80, 95)
            for end, sign in [("lo", -1), ("hi", 1)]
        }
        cv = cv.with_columns(**{model: point}, **ends)
    return history, cv.sort(*FOLD, "ds")


HISTORY, CV = _backtest()
SCALED = pm.with_scales(CV, HISTORY, "y", **LAYOUT)


@pytest.mark.parametrize(
    ("ours", "theirs", "factor"),
    [
        *((name, getattr(losses, name), 1) for name in ("mae", "mse", "rmse", "mape", "coverage")),
        ("wape", losses.nd, 1),
        ("smape", losses.smape, 2),
        ("mean_error", losses.bias, -1),
        ("mase", partial(losses.mase, seasonality=7), 1),
        ("rmsse", partial(losses.rmsse, seasonality=7), 1),
        ("quantile_score", losses.mqloss, 2),
        (
            partial(pm.quantile_score, scale="naive_mae"),
            partial(losses.scaled_mqloss, seasonality=7),
            2,
        ),
    ],
)
def test_each_fold_equals_utilsforecast_but_for_the_factors_in_the_guide(ours, theirs, factor):
    models = pm.forecast_models(SCALED, level=80)
    levels = [80] if ours == "coverage" else [80, 95]
    want = evaluation.evaluate(CV, [theirs], list(models), HISTORY, level=levels).sort(FOLD)
    got = pm.evaluate(SCALED, "y", models, ours, by=FOLD)["value"]
    np.testing.assert_allclose(got, factor * want.select(list(models)).to_numpy().ravel())


def test_a_flat_history_gives_null_where_utilsforecast_gives_inf():
    flat = HISTORY.with_columns(y=1.0)
    assert losses.mase(CV, ["ETS"], 7, flat)["ETS"].is_infinite().all()
    assert pm.with_scales(CV, flat, "y", **LAYOUT).select(pm.mase("y", "ETS")).item() is None


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(("season", "skips"), [(1, False), (3, True), (50, False)])
def test_the_scales_are_those_of_each_cutoffs_own_history(season, skips, engine):
    rng = np.random.default_rng(season)
    history = pl.DataFrame(
        {"id": np.arange(120) // 20, "t": np.arange(120) % 20, "y": rng.poisson(0.6, 120)}
    )
    history = history.with_columns(pl.when(pl.Series(rng.random(120) > 0.15)).then("y"))
    cv = pl.DataFrame({"id": rng.integers(0, 6, 60), "at": rng.integers(-2, 23, 60)})
    options = {"season": season, "skip_leading_zeros": skips}
    shuffled = history.sample(fraction=1, shuffle=True, seed=0).cast({"id": pl.Int8, "t": pl.UInt8})
    got = pm.with_scales(cv.lazy(), shuffled, "y", per="id", order_by="t", cutoff="at", **options)
    want = []
    for key, at in cv.rows():
        own = history.filter(id=key)
        known = ((own["t"] <= at) & own["y"].is_not_null()).to_numpy()
        twins = reference.naive_mae, reference.naive_mse
        want.append(
            [key, at, *(f(own["y"], order_by=own["t"], where=known, **options) for f in twins)]
        )
    assert_same(got.collect(engine=engine).rows(), nan_as_none(want))


def test_nothing_after_a_cutoff_or_in_another_series_reaches_a_scale():
    is_spoilt = (pl.col("ds") > date(2024, 2, 8)) | (pl.col("unique_id") == "a")
    for wild in (1e300, float("nan")):
        history = HISTORY.with_columns(y=pl.when(is_spoilt).then(wild).otherwise("y"))
        kept = (pl.col("cutoff") == date(2024, 2, 8)) & (pl.col("unique_id") != "a")
        assert_frame_equal(
            pm.with_scales(CV, history, "y", **LAYOUT).filter(kept), SCALED.filter(kept)
        )


def test_other_frames_and_dtypes_give_the_same_scales():
    lazy = pm.with_scales(unread(CV), unread(HISTORY), "y", **LAYOUT)
    assert lazy.collect_schema() == SCALED.schema
    assert list(pm.forecast_models(lazy)) == ["ETS", "Theta"]
    other = SCALED.cast({"unique_id": pl.Categorical, "cutoff": pl.Datetime("ns")}).with_columns(
        naive_mae=0
    )
    got = pm.with_scales(other.to_pandas(), HISTORY.to_pandas(), "y", **LAYOUT)
    assert_frame_equal(got["naive_mae", "naive_mse"], SCALED["naive_mae", "naive_mse"])
    pandas = SCALED.to_pandas()
    assert_frame_equal(
        *(pm.evaluate(x, "y", pm.forecast_models(x), "mase") for x in (pandas, SCALED))
    )


def test_without_a_cutoff_the_history_must_end_before_the_forecasts():
    first, layout = SCALED.filter(cutoff=date(2024, 2, 8)), LAYOUT | {"cutoff": None}
    with pytest.raises(BadData, match=r"series 'a' reaches its forecasts.* Pass cutoff="):
        pm.with_scales(first.filter(unique_id="a"), HISTORY, "y", **layout)
    before = HISTORY.filter(pl.col("ds") <= date(2024, 2, 8))
    for rows in (first, first.drop("ds")):
        assert_frame_equal(pm.with_scales(rows, before, "y", **layout), rows)


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (HISTORY.remove(unique_id="c"), "no rows of the series 'c'"),
        (pl.concat([HISTORY, HISTORY[70]]), "series 'b', `order_by` repeats"),
        (HISTORY.remove(unique_id="d", ds=date(2024, 1, 9)), "series 'd', `order_by` has gaps"),
    ],
)
def test_a_bad_history_is_refused(history, message):
    query = pm.with_scales(CV.lazy(), history, "y", **LAYOUT)
    with pytest.raises(BadData, match=f"^with_scales: .*{message}"):
        query.collect()


def test_a_new_series_with_a_null_history_is_counted_as_missing():
    history = HISTORY.remove(unique_id="c").vstack(HISTORY[120].with_columns(y=pl.lit(None, float)))
    table = pm.evaluate(pm.with_scales(CV, history, "y", **LAYOUT), "y", "ETS", "mase", per=FOLD)
    assert table["n", "n_missing"].row(0) == (12, 3)


def test_models_are_read_from_the_names():
    names = ["A", "A-lo-99.5", "A-hi-99.5", "A-q-30", "B-median", "B-q-10", "C-median", "price"]
    frame = pl.DataFrame({"y": 1, "shop": "x", **dict.fromkeys(names, 1.0)})
    a, b, c = (models := pm.forecast_models(frame, exclude=["y", "price"])).values()
    assert list(models) == ["A", "B", "C-median"]
    assert (a.y_pred, a.lower, a.upper, a.level) == (*names[:3], 0.995)
    assert a.quantiles == {0.0025: "A-lo-99.5", 0.3: "A-q-30", 0.9975: "A-hi-99.5"}
    assert (b.y_pred, b.lower, b.quantiles) == ("B-median", None, {0.1: "B-q-10", 0.5: "B-median"})
    assert (c.y_pred, c.quantiles) == ("C-median", None)


def test_msis_reads_the_level_of_the_model():
    y, low, high, scale = (
        SCALED[x].to_numpy() for x in ("y", "ETS-lo-95", "ETS-hi-95", "naive_mae")
    )
    want = np.mean((high - low + 40 * (np.maximum(low - y, 0) + np.maximum(y - high, 0))) / scale)
    msis = partial(pm.interval_score, scale="naive_mae")
    assert_same(
        pm.evaluate(SCALED, "y", pm.forecast_models(CV, level=0.95), msis)["value"][0], want
    )


def test_a_selector_may_pick_the_same_bound_of_each_model():
    table = pm.evaluate(CV, "y", cs.ends_with("-lo-80"), partial(pm.pinball, quantile=0.1))
    assert table["model"].to_list() == ["ETS-lo-80", "Theta-lo-80"]


_AT_80, _AT_95 = (pm.forecast_models(CV, level=x)["ETS"] for x in (80, 95))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pm.forecast_models(CV.drop("ETS-hi-80")), "'ETS-lo-80' is one end"),
        (lambda: pm.forecast_models(CV, level=0.9), "The frame has 80%, 95%"),
        (lambda: pm.forecast_models(HISTORY), "no numeric column"),
        (lambda: pm.evaluate(CV, "y", pm.forecast_models(CV), "coverage"), "several intervals"),
        (lambda: pm.leaderboard(CV, "y", cs.float(), "mae"), "'ETS-lo-80', which is a bound"),
        (lambda: pm.evaluate(CV, "y", "ETS", "mase"), "Add it with pm.with_scales"),
        (lambda: pm.evaluate(CV, "y", _AT_80, partial(pm.interval_score, level=0.9)), "has 0.8"),
        (lambda: pm.compare(CV, "y", _AT_80, _AT_95, "interval_score"), "different levels"),
        (lambda: pm.quantile_score("y", "q", quantiles=[0.5], normalize=True, scale=2), "Keep one"),
        (lambda: pm.with_scales(CV.with_columns(cutoff=3), HISTORY, "y", **LAYOUT), "both numbers"),
        (lambda: pm.with_scales(CV.with_columns(unique_id=3), HISTORY, "y", **LAYOUT), "Cast one"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
