"""The part of capture that needs torch: training on CUDA."""
