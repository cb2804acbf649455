"""Adaptation of a vehicle in flight, over its serial link."""
