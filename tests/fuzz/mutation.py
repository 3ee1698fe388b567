"""Changes input so that it mostly still parses, which changes of single bytes seldom do."""

import re

_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*+":?|-?\d++(?:\.\d++)?|true|false|null')
_NUMBERS = [0, -1, -2, 2**31, 2**48, -(2**48), 10**13 - 1, 10**12, 2**53, 2**63 - 1, 2**63]
_NUMBERS += [-(2**63), 10**19 - 1, 2**64, 10**40 - 1, -(10**30), 253402300800000]
_TEXTS = [
    *map(str, _NUMBERS),
    *("", " ", "_other", "9" * 5000, "x" * 300, "²", "٣", "ß" * 255, "{a}%s", "(?a)(?u)", "[[a]]"),
    *(r"\ud800", r"\u0000", r"\n\"\\", r"\u001b[2J", r"\U99999999", r"\U00110000", "${NO}"),
    *("0001-01-01T00:00:00.000+23:59", "9999-12-31T23:59:59.999-23:59", "99999-01-01 00:00:00"),
    *("0001-01-01 00:00:00.000000", "9999-12-31 23:59:59.999999", "9999-12-31T23:59:59.999Z"),
    *("2999-12-31", f'[\\"{10**20 - 1}\\",\\"{10**20 - 1}\\"]', f"binlog.{10**39}"),
]
EDGE_CASES = [
    *(str(each).encode() for each in _NUMBERS),
    *(f'"{each}"'.encode() for each in _TEXTS),
    *(b"null", b"true", b"[]", b"[1]", b"{}", b'{"a":1}', b"NaN", b"1e999", b"1e308", b"-0.0"),
    *(b'"\xff"', b"9" * 5000, b"[" * 300 + b"]" * 300, b"[" * 2000 + b"]" * 2000),
]


def mutated(data, random):
    for _ in range(random.choice((1, 1, 2, 3))):
        values = _values(data)
        low, high = sorted(random.randint(0, len(data)) for _ in range(2))
        if values and random.random() < 0.8:
            data = _replaced(data, random.choice(values), random.choice(EDGE_CASES))
        else:
            middle = random.choice((b"", data[low:high] * 2, random.randbytes(1) + data[low:high]))
            data = data[:low] + middle + data[high:]
    return data


def _values(data):
    """Keys are matched too, or the quote that ends one would seem to begin a text."""
    return [token for token in _TOKEN.finditer(data) if not token[0].endswith(b":")]


def _replaced(data, value, new):
    return data[: value.start()] + new + data[value.end() :]
