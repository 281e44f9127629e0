"""Hierarchical clustering and k-means, and what describes their clusters."""
