"""Training and evaluation of probes, and the bundles that ship with Flinch."""
