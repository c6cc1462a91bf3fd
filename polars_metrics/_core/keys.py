"""Matching the keys of two frames by their values, whatever their dtypes."""

import polars as pl

_TEXTS = (pl.String, pl.Categorical, pl.Enum)


def common_dtype(caller: str, what: str, before: pl.DataType, after: pl.DataType) -> pl.DataType:
    """A dtype in which equal values of the reference and of the frame match."""
    both = (before, after)
    if before == after or pl.Null in both:
        return before if after == pl.Null else after
    if isinstance(before, pl.Struct) and isinstance(after, pl.Struct):
        old, new = before.to_schema(), after.to_schema()
        if list(old) == list(new):
            pairs = zip(pl.Schema(old).items(), pl.Schema(new).values(), strict=True)
            return pl.Struct({name: common_dtype(caller, what, a, b) for (name, a), b in pairs})
    if all(isinstance(x, _TEXTS) for x in both):
        return pl.String()
    # 0.1 is another number in each type of float.
    are_numbers = all(x.is_numeric() for x in both) and any(x.is_integer() for x in both)
    are_times = all(x in (pl.Date, pl.Datetime) for x in both)
    if are_numbers or (are_times and len({getattr(x, "time_zone", None) for x in both}) == 1):
        frames = (pl.DataFrame(schema={"key": dtype}) for dtype in both)
        return pl.concat(frames, how="vertical_relaxed").dtypes[0]
    raise TypeError(
        f"{caller}: {what} is {after} in the frame and {before} in `reference`, so their values "
        "cannot be matched. Cast one of them."
    )
