"""Stored data sets. They never change and never expire; a job keeps its own copy of its data."""
