"""Each command's flags. Nothing here may import a slow library, so that --help is instant."""
