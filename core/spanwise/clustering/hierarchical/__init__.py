"""Hierarchical clustering: its declaration, the tree, and how that is built without a matrix."""
