"""Whether two lists of names, paired by position, show that they are out of step."""

import re
from collections.abc import Sequence

_WORD = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")


def stems(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each name without the words that all begin or end with: a and b, for p_a and p_b."""
    words = [[word.casefold() for word in _WORD.findall(name)] for name in names]
    for end in (0, -1):
        while words and all(len(each) > 1 and each[end] == words[0][end] for each in words):
            words = [each[:-1] if end else each[1:] for each in words]
    return [tuple(each) for each in words]


def out_of_step(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether some name stands opposite one of the others, and spells a different one."""
    if len(names) != len(others) or len(names) < 2:
        return False
    own, theirs = stems(names), stems(others)
    spelled = set(theirs)
    misplaced = any(a != b and a in spelled for a, b in zip(own, theirs, strict=True))
    # y_1, y_2 against column_0, column_1, or lag_1, lag_2 against lag_2, lag_3, just count apart.
    counts = all(word.isdecimal() for stem in own + theirs for word in stem)
    return misplaced and (not counts or set(own) == spelled)
