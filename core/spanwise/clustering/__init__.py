"""The clustering methods, and what they share: partitions, prototypes and models."""
