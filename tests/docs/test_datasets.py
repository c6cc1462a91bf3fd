"""Each dataset holds the story that its docstring tells, by plain means that use no metric."""

import doctest

import polars as pl
import pytest

import polars_metrics as pm


def gain(frame, truth, where):
    """How much smaller the squared error of `new` is than that of `old`."""
    new, old = ((pl.col(truth).cast(float) - pl.col(x)) ** 2 for x in ("new", "old"))
    return frame.filter(where).select((old - new).mean()).item()


@pytest.mark.parametrize("name", pm.datasets.__all__)
def test_a_dataset_is_the_same_each_time_and_says_that_it_is_synthetic(name):
    make = getattr(pm.datasets, name)
    first, second = ([*x] if isinstance(x, tuple) else [x] for x in (make(), make()))
    assert all(map(pl.DataFrame.equals, first, second))
    assert "synthetic" in make.__doc__.splitlines()[0].lower()
    test = doctest.DocTestParser().get_doctest(make.__doc__, {"pm": pm}, name, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed


def test_policies():
    ratio = pl.col("claims").sum() / pl.col("new").dot("years")
    found = pm.datasets.policies().group_by(van=pl.col("vehicle") == "van").agg(ratio).sort("van")
    assert found["claims"].to_list() == pytest.approx([1, 1.8], rel=0.08)


def test_loans():
    loans, is_late = pm.datasets.loans(), pl.col("date").dt.month() >= 9
    assert (
        gain(loans, "defaulted", True) > 0 > gain(loans, "defaulted", pl.col("channel") == "broker")
    )
    assert gain(loans, "defaulted", is_late) < gain(loans, "defaulted", ~is_late) - 0.005
    assert loans.filter(is_late)["income"].mean() < 0.9 * loans.filter(~is_late)["income"].mean()


def test_demand():
    demand, is_promoted = pm.datasets.demand(), pl.col("promotion")
    assert gain(demand, "sales", ~is_promoted) > 0 > gain(demand, "sales", is_promoted)
    coast = demand.filter(~is_promoted, region="coast")
    assert coast["new"].sum() < 0.95 * coast["sales"].sum()
    assert sorted((demand["date"] - demand["cutoff"]).dt.total_days().unique()) == [*range(1, 8)]


def test_search():
    run, judgments = pm.datasets.search()
    rows = run.join(judgments, on=["query", "doc"], how="left", validate="1:1").fill_null(0)
    assert gain(rows, "relevance", pl.col("kind") == "question") > 0
    assert gain(rows, "relevance", pl.col("kind") == "name") < 0
    assert len(judgments.join(run, on=["query", "doc"], how="anti")) > 100


def test_answers():
    answers = pm.datasets.answers()
    assert (answers["passed"] == (answers["answer"] == answers["expected"])).all()
    rates = answers.group_by("benchmark", "model").agg(pl.mean("passed", "judge")).sort("passed")
    assert dict(rates["benchmark", "model"].rows()) == {"history": "large", "geography": "tuned"}
    assert (rates["judge"] > rates["passed"]).all()
    assert answers["checked"].count() == len(answers) / 5


def test_votes():
    votes = pm.datasets.votes().filter(pl.col("winner") != "tie")
    won = pl.when(winner="model_a").then("model_a").otherwise("model_b")
    best = votes.group_by("topic").agg(won.mode().first())
    assert dict(best.rows()) == {"chat": "large", "code": "coder"}
