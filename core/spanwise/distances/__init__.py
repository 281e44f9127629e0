"""Distances between objects, and nearest neighbours."""
