"""Damage of the kinds that find faults in parsers: small, and near the edges of fields."""

import re
from random import Random

BYTES = b'\0\t\n\r "#*+,-./0:;<=>@|~\x7f\x80\xc3\xff'
WORDS = [b"", b".", b"*", b"nan", b"inf", b"1e9", b"0.5", "é²".encode(), b"A" * 300, b"9" * 5000]
NUMBERS = [0, 1, -1, 255, 65_536, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**64]


def mutated(content: bytes, rng: Random) -> bytes:
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        start = rng.randrange(len(content) + 1)
        end, new = rng.choice(MUTATIONS)(content, start, rng)
        content = content[:start] + new + content[end:]
    return content


def flip_a_bit(content, start, rng):
    return start + 1, bytes(byte ^ 1 << rng.randrange(8) for byte in content[start : start + 1])


def put_a_byte(content, start, rng):
    return start + rng.randrange(2), bytes([rng.choice(BYTES)])


def put_a_binary_number(content, start, rng):
    return start + 4, (rng.choice(NUMBERS) % 2**32).to_bytes(4, "little")


def replace_a_word(content, start, rng):
    word = re.compile(rb"\w+").search(content, start)
    new = rng.choice([rng.choice(WORDS), b"%d" % rng.choice(NUMBERS)])
    return (word.end(), content[start : word.start()] + new) if word else (start, new)


def drop_some(content, start, rng):
    return start + rng.choice([1, 2, 5, 40, 200]), b""


def copy_some(content, start, rng):
    return start, content[rng.randrange(len(content) + 1) :][: rng.randrange(1, 200)]


def cut_short(content, start, rng):
    return len(content), b""


MUTATIONS = [
    *[flip_a_bit, put_a_byte, replace_a_word] * 3,
    *[put_a_binary_number, drop_some, copy_some, cut_short],
]
