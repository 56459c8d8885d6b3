"""What reaches machine code, and what comes back."""

import ctypes
import sys
import threading
from typing import NamedTuple

import numpy as np
import pytest

from dualgap.core.arrays import Floats, IndexVector, MaskVector, RealMatrix, RealVector, Vector
from dualgap.core.compiled import compiled
from dualgap.core.compiled.signatures import signatures_of


class Weighted(NamedTuple):
    table: RealMatrix
    weights: RealVector
    shift: tuple[float, int]


class Total(NamedTuple):
    value: float
    rows: int
    is_positive: bool


@compiled
def total(weighted: Weighted, rows: IndexVector, skipped: MaskVector | None, negate: bool) -> Total:
    value, count = weighted.shift
    for i in rows:
        if skipped is None or not skipped[i]:
            count += 1
            for j, entry in enumerate(weighted.table[i]):
                value += entry * weighted.weights[j]
    value = -value if negate else value
    return Total(value, count, value > 0)


TABLE, WEIGHTS, ROWS = np.arange(12.0).reshape(4, 3), np.array([1.0, -2.0, 3.0]), np.array([3, 1])
EXPECTED = (TABLE[ROWS] @ WEIGHTS).sum()


def call(table=TABLE, weights=WEIGHTS, shift=(0.0, 0), rows=ROWS, skipped=None, negate=False):
    return total(Weighted(table, weights, shift), rows, skipped, negate)


def test_annotations_give_a_signature_for_each_choice():
    def vague(values: Floats) -> None: ...

    assert len(signatures_of(total)) == 4
    with pytest.raises(TypeError, match="cannot be annotated"):
        signatures_of(vague)


def test_each_signature_gives_its_own_result():
    for dtype in (np.float64, np.float32, np.float64):
        result = call(TABLE.astype(dtype), WEIGHTS.astype(dtype), (1, np.int32(2)), negate=np.True_)
        assert result == (-EXPECTED - 1, 4, False)
        assert [type(value) for value in (result, *result)] == [Total, float, int, bool]
    assert call(skipped=np.arange(4) == 3) == (TABLE[1] @ WEIGHTS, 1, True)
    assert call(rows=ROWS[:0]) == (0, 0, False)


def test_every_form_of_a_contiguous_array_is_one_signature(tmp_path):
    np.save(tmp_path / "table.npy", TABLE)
    forms = [
        np.load(tmp_path / "table.npy", mmap_mode="r"),
        np.ctypeslib.as_array((ctypes.c_double * 3 * 4).from_buffer_copy(TABLE)),
        TABLE.view(TABLE.dtype.newbyteorder().newbyteorder()),
        np.frombuffer(b"." + TABLE.tobytes(), offset=1).reshape(4, 3),
    ]
    assert [call(table).value for table in forms] == [EXPECTED] * 4
    assert call(rows=ROWS.astype(np.longlong)).value == EXPECTED


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"table": TABLE.astype(np.int64)}, "weighted.table is 2-d int64, not 2-d float64"),
        ({"table": TABLE.astype(np.complex64)}, "weighted.table is 2-d complex64"),
        ({"table": TABLE.astype("M8[s]")}, "weighted.table is 2-d datetime64"),
        ({"table": TABLE.astype(TABLE.dtype.newbyteorder())}, "weighted.table is 2-d [<>]f8"),
        ({"table": TABLE.astype(np.float32)}, "float32"),
        ({"table": TABLE.ravel()}, "weighted.table is 1-d"),
        ({"table": np.asfortranarray(TABLE)}, "weighted.table is not C-contiguous"),
        ({"weights": WEIGHTS[::-1]}, "weighted.weights is not C-contiguous"),
        ({"weights": memoryview(WEIGHTS)}, "weighted.weights cannot be of type memoryview"),
        ({"rows": ROWS.astype(np.int32)}, "rows is 1-d int32"),
        ({"rows": ROWS.astype(np.uint64)}, "rows is 1-d uint64"),
        ({"skipped": np.zeros(4, np.int8)}, "skipped"),
        ({"shift": (0.0, 0.5)}, "weighted.shift.1 cannot be of type float"),
        ({"shift": (0.0,)}, "weighted.shift takes 2 values, not 1"),
        ({"negate": None}, "negate cannot be of type NoneType"),
    ],
)
def test_a_wrong_argument_is_named_and_never_run(wrong, message):
    call(), call(skipped=np.zeros(4, bool))
    with pytest.raises(TypeError, match=message):
        call(**wrong)


def test_a_number_that_is_too_large_is_an_error():
    with pytest.raises(OverflowError):
        call(shift=(0.0, 2**63))


def test_calls_leak_no_reference():
    watched = (TABLE, ROWS, Weighted, Total)
    call()
    before = [*map(sys.getrefcount, watched)], sys.getallocatedblocks()
    for _ in range(2000):
        call()
    assert [*map(sys.getrefcount, watched)] == before[0]
    assert sys.getallocatedblocks() < before[1] + 500


@compiled
def churn(state: Vector, steps: int) -> None:
    if steps < 0:
        raise ValueError
    for step in range(steps):
        state[step % len(state)] = np.sqrt(state[(step - 1) % len(state)] + 2)


def test_other_threads_run_during_a_call():
    state, seen = np.zeros(2_000_000), set()
    churn(state, 0)
    for _ in range(10):  # a busy machine may not schedule this thread during one call
        state[:] = 0
        thread = threading.Thread(target=churn, args=(state, len(state)))
        thread.start()
        while thread.is_alive():
            seen.add(tuple(state[[0, -1]] > 0))
    assert (True, False) in seen  # begun and not finished


def test_an_exception_in_a_loop_is_raised():
    with pytest.raises(RuntimeError, match="churn"):
        churn(np.zeros(1), -1)


def test_a_loop_that_allocates_is_refused():
    @compiled
    def allocate(size: int) -> float:
        return np.ones(size)[0]

    with pytest.raises(Exception, match=r"ones\(int64\)"):
        allocate(1)
