"""Audits of whether a model's report on itself follows what really moved its answer."""
