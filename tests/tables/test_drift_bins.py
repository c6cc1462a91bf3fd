"""The bins add up to drift's PSI, and your own edges cut where they say."""

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 600
OLD = pl.col("is_old")
ROWS = pl.DataFrame(
    {
        "is_old": np.arange(N) < 400,
        "shop": RNG.integers(2, size=N),
        "x": RNG.normal(size=N).round(1),
    }
    | {"os": RNG.choice(["ios", "web", "gone"], N)}
).with_columns(
    debt=pl.when(pl.col("x") < 2).then(pl.col("x").clip(0)),
    os=pl.when(OLD | (pl.col("os") != "gone"))
    .then("os")
    .otherwise(pl.format("new{}", pl.col("x") > 0)),
)


@pytest.mark.parametrize("options", [{}, {"by": "shop"}, {"by": "shop", "edges": [-1, 0, 9]}])
def test_the_bins_add_up(options):
    columns = ["x", "os", "debt"]
    bins = pm.drift_bins(ROWS.lazy(), OLD, columns, **options).collect()
    groups = [*bins.columns[:-5], "column"]
    sums = bins.group_by(groups, maintain_order=True).agg(pl.col(pl.Float64).sum())
    np.testing.assert_allclose(sums["psi"], pm.drift(ROWS, OLD, columns, **options)["value"])
    np.testing.assert_allclose(sums["share", "share_reference"], 1)
    assert bins.filter(column="os")["bin"][:4].to_list() == ["gone", "ios", "web", "(new)"]


def test_the_names_are_true():
    bins = pm.drift_bins(ROWS, OLD, ["x", "debt"], edges={"x": [-0.3, 0.7]})
    x = ROWS.filter(OLD)["x"]
    assert bins["bin", "share_reference"].rows()[:4] == [
        ("(-inf, -0.3]", pytest.approx((x <= -0.3).mean())),
        ("(-0.3, 0.7]", pytest.approx(x.is_between(-0.3, 0.7, "right").mean())),
        ("(0.7, inf)", pytest.approx((x > 0.7).mean())),
        ("0", pytest.approx((x <= 0).mean())),
    ]
    assert bins["bin"][-1] is None


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_edges_give_the_table_and_the_expression_one_value(dtype):
    rows, edges = ROWS.cast({"x": dtype}), [-0.3, 0.1, 0.7]
    want = pm.reference.psi(ROWS["x"], ROWS["is_old"], edges=edges)
    assert pm.drift(rows, OLD, "x", edges=edges)["value"][0] == pytest.approx(want)
    assert rows.select(pm.psi("x", OLD, edges=edges)).item() == pytest.approx(want)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([2, 1], "rising order"),
        ([], "rising order"),
        ({"z": [1]}, "not in `columns`"),
        ({"os": [1]}, "cut numbers"),
    ],
)
def test_bad_edges_are_refused(edges, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pm.drift(ROWS, OLD, ["x", "os"], edges=edges)
