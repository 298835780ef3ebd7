"""Times `nndsl import` on the largest circuit of the corpus: `python -m benchmarks.exchange`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.process import NNDSL, run

TARGET_SECONDS = 10


def main():
    if "NNDSL_CORPUS" not in os.environ:
        sys.exit("set NNDSL_CORPUS to the folder that holds corpus/")
    corpus = Path(os.environ["NNDSL_CORPUS"], "corpus")
    multiplier, mnist = corpus / "circuits/epfl/multiplier.blif", corpus / "networks/onnx/mnist_256x2.onnx"
    with tempfile.TemporaryDirectory() as folder:

        def timed(command, source, name, target=""):
            seconds = run(NNDSL, command, source, "-o", Path(folder, name)).seconds
            print(f"{command} {source.name} -o {name}: {seconds:.1f} s {target}".rstrip())
            return Path(folder, name)

        source = timed("import", multiplier, "multiplier.nn", f"(target: under {TARGET_SECONDS} s)")
        timed("export", source, "out.blif")
        timed("export", timed("import", mnist, "mnist.nn"), "mnist.onnx")
        if shutil.which("berkeley-abc"):
            shutil.copy(multiplier, Path(folder, "in.blif"))
            check = ["berkeley-abc", "-c", "cec -n in.blif out.blif"]
            verdict = subprocess.run(check, cwd=folder, capture_output=True, text=True, check=True).stdout
            print(f"ABC on the multiplier: {verdict.strip().splitlines()[-1]} (target: equivalent)")


if __name__ == "__main__":
    main()
