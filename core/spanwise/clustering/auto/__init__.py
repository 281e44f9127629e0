"""Clustering with no options. docs/methods.md has the steps, and docs/choosing.md the evidence."""
