"""poolkit's benchmarks. Run each from the repository's root, as ``python -m bench.<name>``."""
