"""From photos to a trained splat."""
