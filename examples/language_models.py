"""Evaluate language models: their text, a judge checked by a few labels, and votes.

All the data is synthetic. It comes from `pm.datasets`, and describes no real model or person.
`wer` and `cer` need the `text` extra.
"""

import polars as pl

import polars_metrics as pm

pl.Config(tbl_rows=20, tbl_cols=12, tbl_width_chars=120, float_precision=3)

answers = pm.datasets.answers()
tuned = answers.filter(model="tuned")

print("Is the tuned model's text closer to the reference text than the large model's?")
texts = answers.filter(attempt=1).pivot(
    "model", index=["benchmark", "question", "expected"], values="answer"
)
table = pm.compare(texts, "expected", "tuned", "large", ["bleu", "chrf"], by="benchmark")
print(table.select("benchmark", "metric", "value", "difference", "lower", "upper", "verdict"))

# Attempts at one question are alike, as a speaker's sentences are in a test of transcripts.
print("How many of its words and characters are wrong?")
rates = ["wer", "cer"]
print(pm.evaluate(tuned, "expected", "answer", rates, by="benchmark", cluster="question", ci=0.95))

# `checked` is known for a random fifth of the questions. The judge grades all, but too kindly.
print("How often does each model pass, by the judge corrected with a few true labels?")
layout = {"model_column": "model", "by": "benchmark", "cluster": "question"}
print(pm.evaluate(answers, None, "checked", "mean_score", proxy="judge", ci=0.95, **layout))

print("Which model do the voters prefer?")
votes = pm.datasets.votes()
print(pm.bradley_terry(votes, "model_a", "model_b", "winner", scale="elo", cluster="voter"))
