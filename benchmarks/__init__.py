"""Spanwise against its peers, as ratios from one run. docs/benchmarks.md has the method."""
