"""Tuning: its declaration, and the rules that choose α and k."""
