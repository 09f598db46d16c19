"""The simulated fabric that the tests, the demo and the benchmark share."""
