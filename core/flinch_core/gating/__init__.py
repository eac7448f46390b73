"""From a reply's rows and a domain's policy to its verdict. Nothing here does I/O."""
