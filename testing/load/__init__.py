"""A bare relay, the servers of a load test, and the clients that load them."""
