"""Machine code through LLVM: small kernels, compiled once, that loop over the tables of a network."""
