"""A quick scripted engine, a bare relay, and clients that load a gateway."""
