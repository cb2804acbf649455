"""Gaussian splats: their files and transforms."""
