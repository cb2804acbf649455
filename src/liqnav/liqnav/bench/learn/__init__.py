"""The comparisons that need torch."""
