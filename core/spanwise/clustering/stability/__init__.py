"""How well each cluster comes back when the objects are resampled (Hennig 2007)."""
