"""The Spanwise REST service."""
