"""The generated Python module, which is also what the numpy back end runs."""
