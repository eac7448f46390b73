"""Each domain's threshold: the setting in force, its adaptation, and drift."""
