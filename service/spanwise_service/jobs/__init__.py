"""Durable jobs. DBOS queues them and recovers them; our own table says where each one stands."""
