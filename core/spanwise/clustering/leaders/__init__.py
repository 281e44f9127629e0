"""Rough leaders: its declaration, its one scan, and its default thresholds."""
