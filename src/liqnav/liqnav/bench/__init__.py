"""Speeds, each measured beside its baseline."""
