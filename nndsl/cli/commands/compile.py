"""`nndsl compile`."""

from nndsl.cli import options as o
from nndsl.cli import shell


def compile(
    file: o.File, output: o.Output = None, dtype: o.Dtype = o.DtypeName.float64, force: o.Force = False
) -> None:
    """Write a network as a Python module that needs only numpy.

    \b
    Example:
      nndsl compile examples/xnor.nn -o xnor.py
    """
    shell.check_ending(output, "a Python module", ".py")
    with shell.results(output, force, file) as out:
        out.write(shell.network(file).to_python(dtype.value).encode())
