"""The numpy back end: it writes a module, which is also what runs."""
