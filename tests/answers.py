"""Three language models answer 120 questions five times each, as long rows and as wide ones."""

import numpy as np
import polars as pl


def _evaluations():
    rng = np.random.default_rng(3)
    skills = pl.DataFrame({"model": ["weak", "good", "best"], "skill": [-1.5, 0.4, 0.5]})
    questions = pl.DataFrame(
        {
            "benchmark": ["code", "maths"] * 60,
            "question": range(120),
            "ease": rng.normal(0, 1.5, 120),
        }
    )
    rows = skills.join(questions, how="cross").join(pl.DataFrame({"sample": range(5)}), how="cross")
    return rows.with_columns(passed=pl.col("skill") + pl.col("ease") > rng.logistic(size=len(rows)))


LONG = _evaluations()
WIDE = LONG.pivot("model", index=["benchmark", "question", "sample"], values="passed")
MODELS, NAMED = ["best", "good", "weak"], {"model_column": "model"}
BY_QUESTION = {"by": "benchmark", "per": "question"}
