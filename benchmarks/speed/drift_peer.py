"""Time one peer's drift, in an environment that has it: python drift_peer.py PEER FOLDER."""

import json
import sys
import time
import warnings

import pandas as pd


def nannyml(old: pd.DataFrame, new: pd.DataFrame, columns: list[str]) -> list[float]:
    import nannyml

    calculator = nannyml.UnivariateDriftCalculator(
        columns,
        chunk_number=new["month"].nunique(),
        continuous_methods=["jensen_shannon"],
        categorical_methods=["jensen_shannon"],
    )
    table = calculator.fit(old).calculate(new).filter(period="analysis").to_df()
    return table[columns[0], "jensen_shannon", "value"].tolist()


def evidently(old: pd.DataFrame, new: pd.DataFrame, columns: list[str]) -> list[float]:
    from evidently import Report
    from evidently.metrics import ValueDrift

    report = Report([ValueDrift(column=name, method="psi") for name in columns])
    runs = (report.run(month[columns], old[columns]) for _, month in new.groupby("month"))
    return [float(run.dict()["metrics"][0]["value"]) for run in runs]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, folder = {"nannyml": nannyml, "evidently": evidently}[sys.argv[1]], sys.argv[2]
    old, new = (pd.read_parquet(f"{folder}/{name}.parquet") for name in ("old", "new"))
    values = peer(old, new, ["kind"])  # This also pays for the imports.
    start = time.perf_counter()
    peer(old, new, [name for name in old if name.startswith("x")])
    print(json.dumps({"seconds": time.perf_counter() - start, "values": values}))
