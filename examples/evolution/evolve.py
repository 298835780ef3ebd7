"""Evolves a network with neat-python, and runs each generation as one nndsl population.

    python evolve.py xor         # or cart-pole
    python evolve.py xor 7       # with another seed

The winner is printed as a `.nn` program, so `> winner.nn` keeps it.
"""

import random
import sys
from pathlib import Path

import neat
import numpy as np

import nndsl

TICKS, SECONDS_A_TICK = 500, 0.02
CART_KG, POLE_KG, HALF_POLE_M, GRAVITY, PUSH_N = 1.0, 0.1, 0.5, 9.8, 10.0
TRACK_M, STEEPEST = 2.4, np.radians(12)
# Position, speed, angle and angular speed. A controller has to balance from each of these.
STARTS = [(0, 0, 0.1, 0), (0, 0, -0.1, 0), (1.5, 0.5, 0.05, 0), (-1.5, -0.5, -0.05, 0)]


def xor_fitness(pop):
    """4 for a perfect network, less the squared error of its four rows."""
    outputs = pop.forward([[0, 0], [0, 1], [1, 0], [1, 1]])[:, :, 0]
    return 4 - np.square(outputs - [0, 1, 1, 0]).sum(axis=1)


def moved(carts, force):
    """One tick of the cart and pole of Barto, Sutton and Anderson, without friction. A cart is a row."""
    _, speed, angle, spin = carts.T
    mass, sin, cos = CART_KG + POLE_KG, np.sin(angle), np.cos(angle)
    pull = (force + POLE_KG * HALF_POLE_M * spin**2 * sin) / mass
    turning = (GRAVITY * sin - cos * pull) / (HALF_POLE_M * (4 / 3 - POLE_KG * cos**2 / mass))
    speeding = pull - POLE_KG * HALF_POLE_M * turning * cos / mass
    return carts + SECONDS_A_TICK * np.column_stack([speed, speeding, spin, turning])


def cart_pole_fitness(pop):
    """The mean number of ticks for which the pole stays up. Every network has a cart of its own."""
    run, ticks = pop.start(), np.zeros(len(pop))
    for start in STARTS:
        run.reset()
        carts, up = np.tile(np.array(start, float), (len(pop), 1)), np.ones(len(pop), bool)
        for _ in range(TICKS):
            force = np.where(run.step(carts)[:, 0] >= 0.5, PUSH_N, -PUSH_N)
            carts = np.where(up[:, None], moved(carts, force), carts)
            up &= (np.abs(carts[:, 0]) < TRACK_M) & (np.abs(carts[:, 2]) < STEEPEST)
            ticks += up
    return ticks / len(STARTS)


# The fitness, the number of inputs, and the fitness at which to stop.
TASKS = {"xor": (xor_fitness, 2, 3.95), "cart-pole": (cart_pole_fitness, 4, TICKS)}


def evolve(task, seed=0):
    """The best network, as neat-python's."""
    fitness, inputs, goal = TASKS[task]
    parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*parts, str(Path(__file__).with_name("neat.cfg")))
    config.fitness_threshold = goal
    config.genome_config.num_inputs = inputs
    config.genome_config.input_keys = [-1 - at for at in range(inputs)]
    random.seed(seed)

    def evaluate(genomes, config):
        nets = [neat.nn.FeedForwardNetwork.create(genome, config) for _, genome in genomes]
        for (_, genome), score in zip(genomes, fitness(nndsl.population(nets))):
            genome.fitness = float(score)

    evolution = neat.Population(config)
    winner = evolution.run(evaluate, 300)
    print(f"fitness {winner.fitness:.2f} after {evolution.generation + 1} generations", file=sys.stderr)
    return neat.nn.FeedForwardNetwork.create(winner, config)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    print(nndsl.from_neat(evolve(sys.argv[1], *map(int, sys.argv[2:]))).source, end="")
