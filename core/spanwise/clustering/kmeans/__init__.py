"""k-means: its declaration, its restarts, and the iterations of Lloyd, FasterPAM and c-means."""
