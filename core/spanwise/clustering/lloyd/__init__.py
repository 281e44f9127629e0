"""The k-means iteration."""
