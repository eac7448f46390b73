"""Whether a figure in the prompt moved the answer, and what the model says of that."""
