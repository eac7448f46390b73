"""An engine as a child process: its download, its start and its end."""
