"""A simulator of flat BLIF, to check exports. It shares no code with nndsl."""


def simulate_blif(text, rows):
    """The output bits on each tick, for a row of input bits on each tick.

    Anything doubtful fails: an unknown command, a wire with no driver or with two, a loop, a latch with
    no first value.
    """
    inputs, outputs, covers, latches = _read(text)
    state = {wire: first for wire, (_, first) in latches.items()}
    results = []
    for row in rows:
        assert set(row) <= {0, 1}, f"not a row of bits: {row}"
        values = state | dict(zip(inputs, map(int, row), strict=True))
        results.append([_value(wire, covers, values) for wire in outputs])
        state = {wire: _value(source, covers, values) for wire, (source, _) in latches.items()}
    return results


def _read(text):
    inputs, outputs, covers, latches, driven = [], [], {}, {}, []
    uncommented = "\n".join(line.partition("#")[0] for line in text.split("\n"))
    for words in filter(None, map(str.split, uncommented.replace("\\\n", " ").split("\n"))):
        match words:
            case [".model", _] | [".end"]:
                pass
            case [".inputs", *wires]:
                inputs += wires
            case [".outputs", *wires]:
                outputs += wires
            case [".latch", source, wire, "0" | "1" as first]:
                latches[wire] = source, int(first)
                driven.append(wire)
            case [".names", *sources, wire]:
                cubes = []
                covers[wire] = sources, cubes
                driven.append(wire)
            case ["0" | "1" as value]:
                cubes.append(("", int(value)))
            case [cube, "0" | "1" as value] if set(cube) <= set("01-"):
                cubes.append((cube, int(value)))
            case _:
                raise AssertionError(f"not understood: {' '.join(words)}")
    assert len({*inputs, *driven}) == len(inputs) + len(driven), "a wire has two drivers"
    return inputs, outputs, covers, latches


def _value(wanted, covers, values):
    """Depth first, on a stack of its own, since a chain of adders is deeper than Python's."""
    path = [wanted]
    while wanted not in values:
        sources, cubes = covers[path[-1]]
        if missing := [source for source in sources if source not in values]:
            assert len(path) <= len(covers), "a loop has no latch"
            path.append(missing[0])
            continue
        bits = [str(values[source]) for source in sources]
        listed = any(all(c in ("-", bit) for c, bit in zip(cube, bits, strict=True)) for cube, _ in cubes)
        on_set = not cubes or cubes[0][1] == 1
        values[path.pop()] = int(listed == on_set)
    return values[wanted]
