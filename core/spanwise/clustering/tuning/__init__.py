"""Chooses α and k."""
