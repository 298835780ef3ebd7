"""The machine to compile for, and compiling for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

from nndsl.runtime.native.llvm_text import Function

Kernel = tuple[Callable[..., None], *tuple[Hashable, ...]]
"""What writes a function's body, and its arguments after the `Function`."""


class Processor(NamedTuple):
    triple: str
    cpu: str
    features: str = ""

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @property
    def registers(self) -> int:
        return 32 if self.has("avx512bw") or self.triple.startswith(("aarch64", "arm64")) else 16

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"


@cache
def host() -> Processor:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return Processor(
        binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    )


def machine(target: Processor, optimised: bool = True) -> Any:
    found, level = binding.Target.from_triple(target.triple), 2 if optimised else 0
    return found.create_target_machine(cpu=target.cpu, features=target.features, opt=level, jit=True)


def module(target: Processor, kernels: Iterable[Kernel]) -> Any:
    """The kernels as functions `f0`, `f1`, ... They are written to need no optimiser."""
    texts, shared = [], set()
    for at, (write, *args) in enumerate(kernels):
        function = Function(f"f{at}", target.vector_bytes, target.registers, target.has("avx512bw"))
        write(function, *args)
        texts.append(function.text())
        shared |= function.shared
    parsed = binding.parse_assembly("\n".join([*texts, *sorted(shared)]))
    parsed.triple = target.triple
    return parsed


class MachineCode:
    """Machine code, which lives as long as this does."""

    def __init__(self, target: Processor, kernels: list[Kernel], optimised: bool = True) -> None:
        with _lock:
            self._engine = binding.create_mcjit_compiler(module(target, kernels), machine(target, optimised))
            self._engine.finalize_object()
            self.addresses: list[int] = [
                self._engine.get_function_address(f"f{at}") for at in range(len(kernels))
            ]


@dataclass(frozen=True)
class Entry:
    """A function, which keeps its code alive for as long as anything may call it."""

    address: int
    code: MachineCode


def entries(target: Processor, kernels: list[Kernel]) -> list[Entry]:
    code = MachineCode(target, kernels)
    return [Entry(address, code) for address in code.addresses]


_lock = threading.RLock()
_kept: dict[tuple[Processor, Kernel], Entry] = {}


def addresses(target: Processor, kernels: Iterable[Kernel]) -> dict[Kernel, int]:
    """Kernels that hold nothing of any one network, so each is compiled once in a process."""
    wanted = list(dict.fromkeys(kernels))
    with _lock:
        if missing := [kernel for kernel in wanted if (target, kernel) not in _kept]:
            _kept.update(zip([(target, kernel) for kernel in missing], entries(target, missing)))
    return {kernel: _kept[target, kernel].address for kernel in wanted}
