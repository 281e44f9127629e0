"""Spectral clustering: the normalised cut of the nearest-neighbour graph."""
