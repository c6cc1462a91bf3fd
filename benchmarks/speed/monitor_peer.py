"""Time NannyML's performance calculator, where it is installed: python monitor_peer.py _ FOLDER."""

import json
import sys
import time
import warnings

import pandas as pd


def by_day(rows: pd.DataFrame, metrics: list[str]) -> dict[str, object]:
    import nannyml

    is_reference = rows["day"] < rows["day"].min() + pd.Timedelta(days=30)
    old, new = rows[is_reference], rows[~is_reference]
    start = time.perf_counter()
    calculator = nannyml.PerformanceCalculator(
        metrics=metrics,
        y_true="y",
        y_pred="guess",
        y_pred_proba="p",
        problem_type="classification_binary",
        # Every day has as many rows, and cutting by size is its fastest way.
        chunk_size=len(old) // 30,
    )
    result = calculator.fit(old).calculate(new)
    took, table = time.perf_counter() - start, result.to_df()
    values = table[[(metric, "value") for metric in metrics]].to_numpy().ravel().tolist()
    return {"seconds": took, "values": values}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = pd.read_parquet(f"{sys.argv[2]}/scored.parquet").astype({"day": "datetime64[ns]"})
    sets = ["accuracy", "roc_auc f1 precision recall accuracy"]
    print(json.dumps({names: by_day(rows, names.split()) for names in sets}))
