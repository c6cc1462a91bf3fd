"""Review two models of claim frequency. The policies are synthetic, from `pm.datasets.policies`.

The old model knows only the driver's age. The new one is right everywhere but for vans, whose
claims are 1.8 times what it expects.
"""

import polars as pl

import polars_metrics as pm

pl.Config(float_precision=3, tbl_rows=30, tbl_hide_dataframe_shape=True)
policies = pm.datasets.policies()
exposure = {"weights": "years", "weight_kind": "sampling"}

print("Which model orders the risks better?")
gini = pm.compare(policies, "rate", "new", "old", "gini", **exposure)
print(gini.select("value", "baseline", "lower", "upper", "verdict"))

print("Double lift: where the two disagree, which is right?")
ratio = (pl.col("new") / pl.col("old")).alias("new / old")
lift = pm.actual_vs_expected(policies, "rate", ["old", "new"], ranges=ratio, n_bins=5, **exposure)
print(lift.select("segment", "model", "actual", "expected", "verdict"))

print("Where is the new model's mean off?")
features = {"by": ["vehicle", "area"], "ranges": "age"}
table = pm.actual_vs_expected(policies, "rate", "new", **features, **exposure)
print(table.remove(verdict="unclear").select("feature", "segment", "actual", "expected", "verdict"))
pm.plot.actual_vs_expected(table).save("actual_vs_expected.html")

print("Which segment is mispriced, and which are only hard?")
worst = pm.worst_segments(policies, "rate", "new", "poisson_deviance", **features, **exposure)
print(worst.select("segment", "value", "rest", "cause"))
print("Mispriced:", ", ".join(worst.filter(cause="model")["segment"]))
