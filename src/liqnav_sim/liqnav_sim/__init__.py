"""The simulator: Gaussian-splat scenes, their renderer, the vehicle and the hiking task."""
