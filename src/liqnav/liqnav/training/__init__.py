"""From nothing to a policy file: pictures from the simulator, labels from its expert."""
