import pytest

from nndsl.runtime.native import jit

X86 = {
    "avx2": ("haswell", "+avx2,+fma", "avx2"),
    "sse2": ("x86-64", "", "sse2"),
}


@pytest.fixture(params=["host", *X86])
def processor(request, monkeypatch):
    """Compiles for this machine, and for the older ones whose code it can run."""
    host = jit.host()
    if request.param != "host":
        cpu, features, needed = X86[request.param]
        if not host.has(needed):
            pytest.skip(f"this machine has no {needed}")
        monkeypatch.setattr(jit, "host", lambda: jit.Processor(host.triple, cpu, features))


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    """Lets a test name its files as a user would, with no folder."""
    monkeypatch.chdir(tmp_path)
