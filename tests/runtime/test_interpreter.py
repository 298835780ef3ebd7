"""The one loop over rows and ticks."""

import pytest

import nndsl
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.row_error import RowError


def interpreter_of(text):
    graph = nndsl.parse(text).ir
    return Interpreter(graph, graph.output_nodes), graph.output_nodes[0]


def test_an_undefined_row_does_not_stop_the_others():
    interpreter, y = interpreter_of("input x\nneuron y = sqrt(x)")
    first, fault, last = interpreter.outcomes([[4], [-1], [9]], row=10)
    assert (first[y], fault.row, last[y]) == (2, 11, 3)
    with pytest.raises(RowError, match="at row 1"):
        list(interpreter.run([[4], [-1], [9]]))


def test_a_sequence_continues_from_its_memory_and_ends_at_an_error():
    interpreter, y = interpreter_of("input x\nneuron y = sqrt(x) + delay(y)")
    *_, values = interpreter.run([[1], [4]], over_time=True)
    memory = interpreter.remember(values)
    third, fault = interpreter.outcomes([[9], [-1], [16]], over_time=True, memory=memory, tick=2)
    assert (third[y], fault.row, fault.tick) == (1 + 2 + 3, 0, 3)
