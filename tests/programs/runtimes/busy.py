"""Prints its pid, and spends the given number of rounds in main > outer > inner."""

import os
import sys


def inner(count: int) -> int:
    total = 0
    for i in range(count):
        total = (total * 31 + i) % 1000003
    return total


def outer() -> int:
    return inner(5000) + 1


def main() -> None:
    print(os.getpid(), flush=True)
    for _ in range(int(sys.argv[1])):
        outer()


main()
