import sys

import numpy as np
import pandas as pd
import pytest

from glasswork.core.errors import GlassworkError
from glasswork.core.fingerprint import fingerprint
from glasswork.core.journal import Journal


@pytest.fixture
def path(tmp_path):
    with Journal(tmp_path / "a.journal", "work") as journal:
        journal.put("one", {"value": 0.1}, {"cells": np.arange(6.0).reshape(2, 3).T})
        journal.put("two", {"value": float("inf")})
    return journal.path


def test_records_come_back_and_later_ones_win(path):
    with Journal(path, "work") as journal:
        assert list(journal) == ["one", "two"]
        assert journal.get("one").arrays["cells"].tolist() == [[0, 3], [1, 4], [2, 5]]
        assert journal.get("two").values == {"value": np.inf}
        assert journal.get("three") is None
        journal.put("one", {"value": 2})
    with Journal(path, "work") as journal:
        assert journal.get("one") == ({"value": 2}, {})


def test_a_cut_anywhere_loses_only_what_follows(path):
    content, counts = path.read_bytes(), []
    for size in [*range(0, len(content), 7), len(content)]:
        path.write_bytes(content[:size])
        with Journal(path, "work") as journal:
            counts.append(len(journal))
            journal.put("next")
        with Journal(path, "work") as journal:
            assert list(journal) == [*["one", "two"][: counts[-1]], "next"]
    assert counts == sorted(counts) and set(counts) == {0, 1, 2}


def test_a_damaged_record_is_skipped_and_trailing_zeros_are_dropped(path):
    path.write_bytes(path.read_bytes().replace(b"0.1", b"0.2") + bytes(100))
    with Journal(path, "work") as journal:
        assert list(journal) == ["two"]


@pytest.mark.parametrize(
    ("change", "work", "message"),
    [
        (lambda content: content, "other", "different work"),
        (lambda content: b"price,rooms\n1,2\n", "work", "not a journal"),
        (lambda content: content.replace(b"journal 1", b"journal 2"), "work", "newer"),
        (lambda content: content[:21] + b"\xff" + content[22:], "work", "damaged"),
    ],
)
def test_other_files_are_refused_untouched(path, change, work, message):
    path.write_bytes(content := change(path.read_bytes()))
    with pytest.raises(GlassworkError, match=message):
        Journal(path, work)
    assert path.read_bytes() == content


@pytest.mark.skipif(sys.platform == "win32", reason="no advisory locks")
def test_one_writer_at_a_time(path):
    with Journal(path, "work"), pytest.raises(GlassworkError, match="in use"):
        Journal(path, "work")


def test_objects_are_never_pickled(path):
    with Journal(path, "work") as journal, pytest.raises(ValueError, match="pickle"):
        journal.put("bad", arrays={"cells": np.array([{}])})


def test_fingerprints_tell_things_apart_and_repeat():
    def things():
        def adds(amount):
            return lambda value: value + amount

        loop = []
        loop.append(loop)
        frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
        arrays = np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), np.array(["a", None])
        return [
            1,
            1.0,
            "1",
            [1],
            {"a": 1},
            adds(1),
            adds(2),
            loop,
            frame,
            frame[::-1],
            frame[["b", "a"]],
            *arrays,
        ]

    digests = [fingerprint(thing) for thing in things()]
    assert digests == [fingerprint(thing) for thing in things()]
    assert len(set(digests)) == len(digests)
