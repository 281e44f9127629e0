"""The one interval object that stands for a cluster."""
