"""Splat renderers: a readable reference and the fast CPU kernel."""
