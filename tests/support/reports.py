"""Reads `pconv report`, and works out from folded stacks what it should say."""

import json
from collections import Counter
from collections.abc import Mapping

from harness import pconv

Weights = dict[str, tuple[int, int]]  # self and total, by name


def report(*arguments: object) -> Weights:
    rows = json.loads(pconv("report", "--json", *arguments).stdout)["rows"]
    weights = {row["name"]: (row["self"], row["total"]) for row in rows}
    assert len(weights) == len(rows)
    return weights


def frames_of(stack: str) -> list[str]:
    """The thread's name stands in where there are no others."""
    return stack.split(";")[1:] or [stack]


def weigh_functions(stacks: Mapping[str, int]) -> Weights:
    own: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for stack, weight in stacks.items():
        own[frames_of(stack)[-1]] += weight
        total.update(dict.fromkeys(frames_of(stack), weight))
    return {name: (own[name], total[name]) for name in total}
