"""What sets the clusters of any partition apart, how far they reach, and what fits none."""
