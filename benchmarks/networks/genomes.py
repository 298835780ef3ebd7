"""Networks of neat-python, as they are part-way through an evolution."""

import random

import neat

ACTIVATIONS = dict(neat.activations.ActivationFunctionSet().functions)
AGGREGATIONS = dict(neat.aggregations.AggregationFunctionSet().functions)
USUAL = ("sigmoid", "tanh", "relu")


def generate(count, inputs=4, outputs=1, recurrent=False, activations=USUAL, aggregations=("sum",), seed=0):
    """Each has 2 to 25 neurons, and each neuron 1 to 5 connections."""
    rng, kind = random.Random(seed), neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork
    input_keys, output_keys = [-1 - at for at in range(inputs)], list(range(outputs))

    def network():
        keys = [*range(outputs, max(outputs, rng.randint(2, 25))), *output_keys]
        nodes = []
        for at, key in enumerate(keys):
            earlier = input_keys + (keys if recurrent else keys[:at])
            sources = rng.sample(earlier, min(len(earlier), rng.randint(1, 5)))
            # Weak feedback forgets rounding errors; a chaotic network could not be compared.
            links = [(s, rng.gauss(0, 0.05 if recurrent and s >= 0 else 1)) for s in sources]
            functions = ACTIVATIONS[rng.choice(activations)], AGGREGATIONS[rng.choice(aggregations)]
            nodes.append((key, *functions, rng.gauss(0, 1), rng.uniform(0.5, 1.5), links))
        return kind(input_keys, output_keys, nodes)

    return [network() for _ in range(count)]
