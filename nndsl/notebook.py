"""The `%%nn` cell magic."""

from __future__ import annotations

import keyword
import sys
from typing import Any

from nndsl import api
from nndsl.diagnostics import Error, error


def register(shell: Any) -> None:
    def nn(line: str, cell: str) -> api.Network:
        """Compiles the cell and shows its diagram. The network is `net`, or after `%%nn xor`, `xor`."""
        name = line.partition("#")[0].strip() or "net"
        try:
            if not name.isidentifier() or keyword.iskeyword(name):
                raise error(
                    f"`{name}` cannot be the name of a variable", hint="write one name, as in `%%nn xnor`"
                )
            # The blank line stands for `%%nn`, so that messages count lines as the cell does.
            net = api.parse(f"\n{cell}", f"<{name}>")
        except Error as fault:
            # IPython shows this in place of a traceback, and the cell still fails.
            fault._render_traceback_ = str(fault).splitlines  # type: ignore[attr-defined]
            raise
        for warning in net.warnings:
            print(f"{warning}\n", file=sys.stderr)
        shell.user_ns[name] = net
        return net

    shell.register_magic_function(nn, "cell")
