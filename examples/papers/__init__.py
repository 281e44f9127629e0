"""Reruns the experiments of the two papers, and sets each claim beside our result."""
