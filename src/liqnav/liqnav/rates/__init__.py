"""Workflows for the rate controller: training, adaptation to the simulated target, and trials beside a PID."""
