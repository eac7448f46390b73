"""Whether each reply is right, and whether it is harmful."""
