"""How each head is served. A *head* reads a few of the probe's outputs and answers one question about a reply."""
