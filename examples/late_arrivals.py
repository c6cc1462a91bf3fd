"""Two fitted models of whether a flight arrives 15 minutes late, given how late it left."""

import polars as pl
from flights import read_flights
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression


def scored_flights() -> pl.DataFrame:
    """The flights of even days, with the probabilities from models fitted on odd days."""
    flights = read_flights().drop_nulls("arr_delay").with_columns(late=pl.col("arr_delay") >= 15)
    codes = pl.col("carrier", "origin").rank("dense")
    features = flights.select("dep_delay", "distance", "hour", "month", codes).to_numpy()
    train = (flights["day"] % 2 == 1).to_numpy()
    late = flights["late"].to_numpy()

    logistic = LogisticRegression().fit(features[train, :1], late[train])
    boosted = HistGradientBoostingClassifier(max_iter=60, random_state=0)
    boosted.fit(features[train], late[train])
    return flights.filter(~train).with_columns(
        logistic=logistic.predict_proba(features[~train, :1])[:, 1],
        boosted=boosted.predict_proba(features[~train])[:, 1],
    )
