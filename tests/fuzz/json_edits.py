"""Reads a fuzzer's bytes as edits to a JSON document, so that every input gets past the parser."""

import json
import math
from functools import reduce
from operator import getitem

_NUMBERS = (0, 1, -1, 0.5, 1e-9, 255, 2**31, 2**32, 2**51, 2**53, 2**60, 2**62, 2**63 - 1, 2**63)
_EXTREMES = (-(2**51), -(2**63), 2**64, 10**400, 2e12, 1e18, 1e308, math.inf, -math.inf, math.nan)
_TEXTS = ("", "7", "-7.5", "1e999", "nan", "²", "\ud800", "\0", "'\"<b>\n", "..", "é" * 2000)
_OTHERS = (None, True, False, [], {}, [1, "a"], [[]], [{"a": 1}], {"a": {"b": [None]}}, {"name": 1})
ODD_VALUES = (*_NUMBERS, *_EXTREMES, *_TEXTS, *_OTHERS)


class Template:
    """An edit is three bytes: a place in the document, what to do there, and a number."""

    def __init__(self, document, *more_values):
        self._text = json.dumps(document)
        self._places = places = list(_places(document))
        values = (reduce(getitem, (*way, key), document) for way, key in places)
        own = [value for value in values if type(value) is str]
        self._values = (*ODD_VALUES, *more_values, *dict.fromkeys(own))
        self._keys = tuple(dict.fromkeys(key for _, key in places if type(key) is str))
        assert max(len(places), len(self._values)) <= 256

    def edited(self, edits):
        document = json.loads(self._text)
        places = (self._places[place % len(self._places)] for place in edits[::3])
        found = [(reduce(getitem, way, document), key) for way, key in places]
        for (holder, key), action, number in zip(found, edits[1::3], edits[2::3], strict=False):
            if type(holder) is list and key >= len(holder):
                continue
            if action < 128:
                holder[key] = self._values[number % len(self._values)]
            elif action < 176:
                holder[key] = number * 10 ** (action % 4)
            elif type(holder) is dict:
                moved = holder.pop(key, None)
                if action >= 224:
                    holder[self._keys[number % len(self._keys)]] = moved
            elif action < 208:
                del holder[key]
            else:
                holder.insert(number % len(holder), holder[key])
        return document

    def text(self, edits):
        """A byte that is left over after the edits says where the file is cut."""
        text = json.dumps(self.edited(edits)).encode()
        return text[: len(text) * edits[-1] // 255] if len(edits) % 3 == 1 else text


def _places(holder, way=()):
    for key, value in holder.items() if type(holder) is dict else enumerate(holder):
        yield way, key
        if type(value) in (dict, list):
            yield from _places(value, (*way, key))
