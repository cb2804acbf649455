# Naive fine-tuning, as a change to adapt_paper.yaml.
anchor_weight: 0
