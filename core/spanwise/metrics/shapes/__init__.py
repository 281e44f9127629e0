"""The P-distance's density shapes."""
