"""Each target's names stay apart."""

from itertools import islice

from nndsl.emit import nn_spelling
from nndsl.emit.names import UniqueNames
from nndsl.emit.numpy import python_spelling


def test_a_clash_takes_the_next_free_variant():
    wanted = ["a", "a_2", "a", "a", "1.b", "when", "class"]
    assert list(map(nn_spelling.Names().new, wanted)) == ["a", "a_2", "a_3", "a_4", "n1_b", "when_2", "class"]
    assert list(map(python_spelling.Names([]).new, wanted)) == [
        "a",
        "a_2",
        "a_",
        "a_3",
        "_1_b",
        "when",
        "class_",
    ]


def test_numbered_names_skip_those_that_are_taken():
    names = UniqueNames(["h2"])
    assert list(islice(names.numbered("h"), 2)) == ["h1", "h3"]
    assert names.new("h3") == "h3_2"
