"""The formats, columns and cells of users' files."""
