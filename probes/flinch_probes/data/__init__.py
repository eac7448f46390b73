"""Prompts: from users' files, from public sets, and Flinch's own."""
