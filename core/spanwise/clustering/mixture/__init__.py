"""Gaussian mixtures on each cell's mean and deviation (Brito, Duarte Silva & Dias 2015)."""
