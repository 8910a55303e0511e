"""How work runs: kernels, tasks, clusters and progress."""
