"""Each operator's inputs and options, and the ways in which kernels usually get it wrong."""
