"""Rehearsals under the real code of an autopilot."""
