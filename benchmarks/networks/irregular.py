"""Networks wired neuron by neuron, with or without feedback."""

import random
from dataclasses import dataclass
from typing import NamedTuple

MIXED = ("sigmoid", "tanh", "relu", "sin", "gaussian")


class Neuron(NamedTuple):
    activation: str
    bias: float
    links: tuple[tuple[int, float], ...]  # (source, weight)


@dataclass(frozen=True)
class Irregular:
    """Values are numbered inputs first, then delays, then neurons, each after its sources."""

    inputs: int
    neurons: tuple[Neuron, ...]
    outputs: tuple[int, ...]
    delays: tuple[int, ...] = ()  # the value that each delay holds from the tick before

    @property
    def first(self):
        return self.inputs + len(self.delays)

    def numbered(self):
        return enumerate(self.neurons, self.first)

    def text(self):
        lines = ["input " + ", ".join(f"v{i}" for i in range(self.inputs))]
        lines += [f"neuron v{i} = delay(v{held})" for i, held in enumerate(self.delays, self.inputs)]
        for i, (activation, bias, links) in self.numbered():
            terms = "".join(f" {'-' if w < 0 else '+'} {abs(w):.6f} v{source}" for source, w in links)
            lines.append(f"neuron v{i} = {activation}({bias:.6f}{terms})")
        return "\n".join([*lines, "output " + ", ".join(f"v{i}" for i in self.outputs), ""])


def generate(size, inputs=12, outputs=4, fan_in=8, reach=None, delays=0, activations=MIXED, seed=0):
    """Each neuron reads 1 to `fan_in` of the `reach` values before it; a short reach makes a deep network."""
    rng = random.Random(seed)
    first, end = inputs + delays, inputs + delays + size
    reach = reach or end
    sources = {}
    for i in range(first, end):
        earlier = range(max(0, i - reach), i)
        sources[i] = rng.sample(earlier, min(rng.randint(1, fan_in), len(earlier)))
        # A deep network forgets its inputs unless it meets them again, and then every row looks alike.
        if earlier.start >= inputs and rng.random() < 0.25:
            sources[i].append(rng.randrange(inputs))
    # Every value reaches an output, so that no contender wins by dropping dead neurons.
    for i in sorted(set(range(end - outputs)).difference(*sources.values())):
        start = max(i + 1, first)
        sources[rng.randrange(start, min(start + reach, end))].append(i)

    def weight(source, count):
        # Weak feedback forgets rounding errors; a chaotic network could not be compared.
        scale = 0.3 if inputs <= source < first else 1
        return round(rng.choice((-1, 1)) * rng.uniform(0.3, 1.5) * scale / count**0.5, 6)

    neurons = tuple(
        Neuron(
            rng.choice(activations),
            round(rng.uniform(-0.2, 0.5), 6),
            tuple((source, weight(source, len(chosen))) for source in sorted(chosen)),
        )
        for chosen in sources.values()
    )
    held = tuple(rng.sample(range(first, end), delays))
    return Irregular(inputs, neurons, tuple(range(end - outputs, end)), held)
