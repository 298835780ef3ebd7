"""What the batch peers share: chunking, reuse of storage, and functions made from text."""

from functools import partial

import numpy as np


def in_chunks(forward, X, sizes):
    """A call for each chunk size. Chunks keep a library's temporary arrays in cache."""

    def run(size):
        if size == len(X):
            return np.asarray(forward(X))
        first = np.asarray(forward(X[:size]))
        Y = np.empty((len(X), first.shape[1]), first.dtype)
        Y[:size] = first
        for start in range(size, len(X), size):
            Y[start : start + size] = forward(X[start : start + size])
        return Y

    return [partial(run, size) for size in sorted({min(size, len(X)) for size in sizes})]


def slots(inputs, sources, outputs):
    """A place for each value, given to another once nothing more reads it, so that less is in cache."""
    last_reader = {source: i for i, read in enumerate(sources) for source in read}
    last_reader.update(dict.fromkeys(outputs))
    places, free, used = list(range(inputs)), [], inputs
    for i, read in enumerate(sources):
        if not free:
            free.append(used)
            used += 1
        places.append(free.pop())
        free += [places[source] for source in set(read) if last_reader[source] == i]
    return places


def define(body, **names):
    """The function of `X` with these lines as its body."""
    exec("\n    ".join(["def function(X):", *body]), names)
    return names["function"]
