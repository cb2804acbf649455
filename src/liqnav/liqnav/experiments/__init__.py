"""The anchored-learning paper's experiments, and the ablation of safe adaptation."""
