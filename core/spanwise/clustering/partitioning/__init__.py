"""The iterations behind k-means: Lloyd's, FasterPAM, and fuzzy c-means."""
