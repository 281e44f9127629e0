"""The requests and replies, as the OpenAPI document shows them."""
