"""The routes. They are thin: the work is in the operations."""
