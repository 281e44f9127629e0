"""`Intervals`, with its validation and its handling of missing cells."""
