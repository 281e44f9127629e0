"""What every route needs of HTTP: who is calling, reading a body, and writing a reply."""
