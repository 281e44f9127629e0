"""Builds the agglomerative tree without the distance matrix."""
