"""Where things are kept: records in a database, and their files in a folder or S3."""

FORMAT = 3
"""Of the tables and of every file. A change to either raises it, and brings a migration."""
