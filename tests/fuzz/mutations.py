"""Seeded damage to valid input. `FORESTEP_FUZZ=500 pytest tests/fuzz` tries 500 times as much."""

import os
import random
import re

import pytest

from forestep import ForestepError

EFFORT = int(os.environ.get("FORESTEP_FUZZ", "1"))
SEED = os.environ.get("FORESTEP_FUZZ_SEED", "")
WORDS = [
    *("", " ", "0", "-0", "-1", "0.0", "1e999", "-1e308", "1e-320", "1e18", "nan", "inf", "null"),
    *("9" * 19, "9" * 400, "1" * 5_000, "²", "٣", "1,2", "1.2.3", "(1", "5%", "$", "1e", "0x10"),
    *("0000-00-00", "9999-12-31", "0001-01-01", "2024-02-30", "1/2/3", "24:00", "99:99", "2024Q5"),
    *("1899-12-30", "20240101", "1700000000000", "Z", "+25:00", "-00:01", " UTC", " Asia/No", "PM"),
    *("true", "[]", "{}", '""', '"', "'", ",", ";", "\t", "|", ":", "=", "%", "%Y", "\\", "/", "*"),
    *(
        "\n",
        "\r",
        "\n\n",
        "\0",
        "#",
        "date",
        "time",
        "close",
        "symbol",
        "bid",
        "split",
        "é",
        "\ufeff",
    ),
]
_TOKEN = re.compile(rb"[\w.:+/-]+|\W", re.DOTALL)


def _change_a_column(content, chance):
    """One cell of every line, so that the damage passes for the column's own style."""
    place, word = chance.randrange(8), chance.choice(WORDS).encode()
    rows = [line.split(b",") for line in content.split(b"\n")]
    keep = chance.choice([0, 0, 1])
    for row in rows[chance.randrange(2) :]:
        row[place : place + 1] = [cell * keep + word for cell in row[place : place + 1]]
    return b"\n".join(b",".join(row) for row in rows)


def _change_pieces(pieces, chance):
    one, other = (chance.randrange(len(pieces)) for _ in range(2))
    word = chance.choice(WORDS).encode()
    pieces[one] = chance.choice(
        [b"", word, word, pieces[other], pieces[one] * 2, pieces[one] + word]
    )
    return b"".join(pieces)


def text_mutant(content, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        kind = chance.random()
        if kind < 0.6:
            content = _change_pieces(_TOKEN.findall(content) or [b""], chance)
        elif kind < 0.75:
            content = _change_pieces(content.splitlines(keepends=True) or [b""], chance)
        elif kind < 0.9:
            content = _change_a_column(content, chance)
        else:
            content = binary_mutant(content, chance)
    return content


def binary_mutant(content, chance):
    damaged = bytearray(content)
    if chance.random() < 0.1 or not content:
        return content[: chance.randrange(len(content) + 1)]
    for _ in range(chance.choice([1, 1, 2, 8])):
        damaged[chance.randrange(len(content))] = chance.choice([0, 255, chance.randrange(256)])
    return bytes(damaged)


def survives(read, valid, rounds, mutant=text_mutant):
    """`read` takes the valid input, and each mutant of it or refuses that with a clear error."""
    read(valid)
    for number in range(rounds * EFFORT):
        damaged = mutant(valid, random.Random(f"{SEED} {number} {len(valid)}"))
        try:
            read(damaged)
        except ForestepError:
            pass
        except BaseException as error:  # A panic in a Rust library is no Exception.
            if isinstance(error, KeyboardInterrupt):
                raise
            pytest.fail(f"Mutant {number} raised {error!r}: {damaged[:2_000]!r}")
