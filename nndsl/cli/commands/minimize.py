"""`nndsl minimize`."""

from typing import Annotated

from nndsl.cli import options as o
from nndsl.cli import shell
from nndsl.cli.commands.synth import FanIn, deliver, timeout_option


def minimize(
    file: o.File,
    max_fan_in: FanIn = None,
    timeout: Annotated[float, timeout_option(120)] = 120,
    output: o.Output = None,
    force: o.Force = False,
) -> None:
    """Shrink a threshold network, keeping what it computes.

    \b
    Example:
      nndsl minimize examples/xnor_eight.nn
    """
    from nndsl import synth

    graph = shell.network(file).ir
    deliver(lambda: synth.minimize(graph, max_fan_in=max_fan_in, timeout=timeout), output, force, file)
