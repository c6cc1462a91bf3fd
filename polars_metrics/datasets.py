"""Small synthetic frames to try things on. Each has two or more models, and a planted story.

Code makes them from a fixed seed, so they describe no real person, shop or model. Their values may
change between releases.
"""

from datetime import date

import numpy as np
import numpy.typing as npt
import polars as pl

__all__ = ["answers", "demand", "loans", "policies", "search", "votes"]

_Floats = npt.NDArray[np.float64]


def loans() -> pl.DataFrame:
    """24,000 synthetic loans of 2025, with two models' probabilities of a default.

    The truth is `defaulted`, and the models are `new` and `old`. Each loan has a `date`, a
    `region`, a `channel`, and the features `amount`, `income` and `age`. A `customer` may have
    several loans, which tend to fail together.

    The story: `new` is better overall, but worse for the loans of brokers. From September, incomes
    are lower, and `new` gets worse everywhere.

    Examples
    --------
    >>> pm.datasets.loans().shape
    (24000, 10)
    """
    rng, n, customers = np.random.default_rng(1), 24_000, 8000
    days = pl.date_range(date(2025, 1, 1), date(2025, 12, 31), eager=True)
    day, customer = days.gather(np.sort(rng.integers(0, 365, n))), rng.integers(0, customers, n)
    is_late = (day.dt.month() >= 9).to_numpy()
    channel = rng.choice(["branch", "online", "broker"], n, p=[0.4, 0.45, 0.15])
    regions = rng.choice(["north", "south", "east", "west"], customers, p=[0.3, 0.3, 0.25, 0.15])
    wealth, size = rng.normal(size=n) - 0.5 * is_late, rng.normal(size=n)
    known = -2.4 + 0.4 * size - 0.3 * wealth + 1.4 * rng.normal(size=n)
    risk = known + 0.6 * rng.normal(size=customers)[customer]
    blur = np.hypot(np.where(channel == "broker", 1.7, 0.25), 1.15 * is_late)
    new, old = (known + width * rng.normal(size=n) for width in (blur, 1.35))
    return pl.DataFrame(
        {
            "date": day,
            "customer": customer,
            "region": regions[customer],
            "channel": channel,
            "amount": np.round(9000 * np.exp(0.5 * size), -2).astype(int),
            "income": np.round(42_000 * np.exp(0.35 * wealth), -2).astype(int),
            "age": rng.integers(20, 70, customers)[customer],
            "defaulted": rng.random(n) < _logistic(risk),
            "new": _logistic(0.8 * new - 0.35).round(4),
            "old": _logistic(0.53 * old - 0.85).round(4),
        }
    )


def policies() -> pl.DataFrame:
    """40,000 synthetic motor policies, with two models' claims a year.

    The truth is `rate`: the `claims` over the `years` for which a policy ran. The models are `new`
    and `old`, and the features are `age`, `area` and `vehicle`.

    The story: `old` knows only the age. `new` is right everywhere but for vans, whose claims are
    1.8 times what it expects.

    Examples
    --------
    >>> pm.datasets.policies().shape
    (40000, 8)
    """
    rng, n = np.random.default_rng(6), 40_000
    age, area = rng.integers(18, 80, n), rng.choice(["city", "town", "country"], n)
    vehicle = rng.choice(["small", "saloon", "estate", "van"], n, p=[0.4, 0.3, 0.2, 0.1])
    years = rng.uniform(0.1, 1.5, n).clip(max=1).round(2)
    old = 0.1 + 0.25 * np.exp(-(age - 18) / 12)
    new = old * np.select([area == "city", area == "town"], [1.45, 0.95], 0.6)
    claims = rng.poisson(new * years * np.where(vehicle == "van", 1.8, 1))
    features = {"age": age, "area": area, "vehicle": vehicle, "years": years, "claims": claims}
    return pl.DataFrame(
        {**features, "rate": claims / years, "new": new.round(4), "old": old.round(4)}
    )


def demand() -> pl.DataFrame:
    """Synthetic daily sales of 24 stores for 26 weeks, with three models' forecasts.

    The truth is `sales`, and the models are `new`, `old` and `naive`, which repeats the sales of a
    week before. `low` and `high` are the ends of an 80% interval around `new`. Each week was
    forecast on the Sunday before it, its `cutoff`. Each row has a `store`, its `region`, a `date`,
    and whether there was a `promotion`.

    The story: `new` is the best on most days, but it ignores promotions, and they become common in
    June. It also forecasts too little on the coast.

    Examples
    --------
    >>> pm.datasets.demand().shape
    (4368, 11)
    """
    rng, stores = np.random.default_rng(2), 24
    # The first week only gives the naive forecast its start.
    days = pl.date_range(date(2024, 12, 30), date(2025, 7, 6), eager=True)
    store, day = np.divmod(np.arange(stores * len(days)), len(days))
    n, weekday, dates = len(day), day % 7, days.gather(day)
    region = np.array(["city", "coast", "hills"])[store % 3]
    week = np.array([0.9, 0.85, 0.9, 1, 1.2, 1.35, 0.8])
    usual = rng.uniform(60, 160, stores)[store] * week[weekday]
    promotion = rng.random(n) < np.where(dates >= date(2025, 6, 1), 0.3, 0.06)
    expected = usual * (1 + 0.35 * promotion)
    new = usual * np.where(region == "coast", 0.91, 1) * rng.lognormal(0, 0.02 + 0.01 * weekday)
    rows = pl.DataFrame(
        {
            "store": [f"s{x + 1:02}" for x in store],
            "region": region,
            "date": dates,
            "cutoff": dates.dt.truncate("1w").dt.offset_by("-1d"),
            "promotion": promotion,
            "sales": rng.poisson(expected),
            "new": new.round(1),
            "old": (expected * rng.lognormal(0, 0.13, n)).round(1),
            "low": (0.86 * new).round(1),
            "high": (1.16 * new).round(1),
        }
    )
    return rows.with_columns(naive=pl.col("sales").shift(7).over("store")).drop_nulls()


def search() -> tuple[pl.DataFrame, pl.DataFrame]:
    """A synthetic search run over 300 queries, and the judgments to score it by.

    The run has a row for each `query` and `doc` that was retrieved, the query's `kind`, and the
    scores of the rankers `new` and `old`. The judgments give a `relevance` from 1 to 3 to each
    relevant `query` and `doc`. Some of those documents were never retrieved.

    The story: `new` is better on questions, worse on names, and the same on keywords.

    Examples
    --------
    >>> run, judgments = pm.datasets.search()
    >>> run.columns, judgments.columns
    (['query', 'kind', 'doc', 'new', 'old'], ['query', 'doc', 'relevance'])
    """
    rng, queries, pool, retrieved = np.random.default_rng(3), 300, 50, 40
    query, place = np.divmod(np.arange(queries * pool), pool)
    n, kind = len(query), query % 3
    relevance = rng.choice(4, n, p=[0.86, 0.07, 0.04, 0.03])
    rows = pl.DataFrame(
        {
            "query": [f"q{x + 1:03}" for x in query],
            "kind": np.array(["question", "keyword", "name"])[kind],
            "doc": [f"d{x:04}" for _ in range(queries) for x in rng.choice(2000, pool, False)],
            "new": (relevance + rng.normal(0, np.array([0.7, 1.3, 1.8])[kind])).round(3),
            "old": (relevance + rng.normal(0, 1.3, n)).round(3),
            "relevance": relevance,
        }
    )
    judgments = rows.filter(pl.col("relevance") > 0).select("query", "doc", "relevance")
    return rows.filter(pl.Series(place < retrieved)).drop("relevance"), judgments


def answers() -> pl.DataFrame:
    """Synthetic answers of three language models to 400 questions, with four attempts at each.

    There is a row for each `model`, `question` and `attempt`. A question belongs to a `benchmark`.
    `answer` is the model's text, `expected` is the right text, and `passed` says whether they
    agree. `judge` is a cheap grader's guess at `passed`. `checked` holds `passed` for a random
    fifth of the questions, and is null for the rest, as if a true label were costly.

    The story: `large` is the best at history, and `tuned` at geography. The judge passes too many
    wrong answers, above all those of `small`.

    Examples
    --------
    >>> pm.datasets.answers().shape
    (4800, 9)
    """
    rng, questions = np.random.default_rng(4), 400
    model, question, attempt = np.indices((3, questions, 4)).reshape(3, -1)
    n, benchmark = len(model), question % 2
    skill = np.array([[1.4, 0.7], [0.6, 1.5], [-0.3, -0.2]])[model, benchmark]
    ease = (
        rng.normal(0, 1.3, questions)[question]
        + rng.normal(0, 0.5, (3, questions))[model, question]
    )
    passed = rng.random(n) < _logistic(skill + ease)
    words = [
        ["the old", "the new", "the high", "the low"],
        ["bridge", "mill", "harbour", "tower"],
        ["stands by", "was built near", "lies beyond", "looks over"],
        ["the river", "the market", "the forest", "the lake"],
    ]
    right = rng.integers(0, 4, (questions, 4))[question]
    # A wrong answer has one part of the sentence changed.
    slip = (np.arange(4) == rng.integers(0, 4, (n, 1))) & ~passed[:, None]
    expected, answer = (
        [" ".join(part[i] for part, i in zip(words, row, strict=True)) for row in picks]
        for picks in (right, (right + slip * rng.integers(1, 4, (n, 1))) % 4)
    )
    is_checked = pl.Series((rng.permutation(questions) < questions // 5)[question])
    return pl.DataFrame(
        {
            "model": np.array(["large", "tuned", "small"])[model],
            "benchmark": np.array(["history", "geography"])[benchmark],
            "question": question + 1,
            "attempt": attempt + 1,
            "expected": expected,
            "answer": answer,
            "passed": passed,
            "judge": rng.random(n) < np.where(passed, 0.97, np.where(model == 2, 0.3, 0.15)),
        }
    ).with_columns(checked=pl.when(is_checked).then("passed"))


def votes() -> pl.DataFrame:
    """6,000 synthetic votes, each between the answers of two of five language models.

    `winner` is "model_a", "model_b" or "tie". Each vote has a `topic` and a `voter`.

    The story: `large` is the best at chat and `coder` at code. Overall, the two are too close to
    tell apart.

    Examples
    --------
    >>> pm.datasets.votes().columns
    ['voter', 'topic', 'model_a', 'model_b', 'winner']
    """
    rng, n = np.random.default_rng(5), 6000
    models = np.array(["large", "coder", "medium", "small", "tiny"])
    strength = np.array([[1.2, 0.7], [0.6, 1.3], [0.4, 0.3], [-0.2, -0.3], [-0.9, -1.1]])
    topic, first = rng.integers(0, 2, n), rng.integers(0, 5, n)
    second = (first + rng.integers(1, 5, n)) % 5
    lead = strength[first, topic] - strength[second, topic] + rng.logistic(size=n)
    return pl.DataFrame(
        {
            "voter": rng.integers(1, 801, n),
            "topic": np.array(["chat", "code"])[topic],
            "model_a": models[first],
            "model_b": models[second],
            "winner": np.select([lead > 0.2, lead < -0.2], ["model_a", "model_b"], "tie"),
        }
    )


def _logistic(x: _Floats) -> _Floats:
    return np.asarray(1 / (1 + np.exp(-x)))
