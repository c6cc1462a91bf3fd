"""The stages that every table goes through.

1. Parse (`parse.py`): the arguments become a `Study`.
2. Bind (`bind.py`): the frame becomes the study's inputs alone, under generated names.
3. Observe (`observe/`): those rows become `Observations`, which are rows or units.
4. Summarise (`summarise/`): a flat frame with a row for each segment, model and metric.
5. Decide (`decide/`): functions from frame to frame, which give tests and verdicts.

`run.py` takes a study through them, for a lazy, an eager or a Dask frame.
"""
