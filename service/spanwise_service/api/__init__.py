"""The HTTP interface: its routes, and how requests are read and replies are sent."""
