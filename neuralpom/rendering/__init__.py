"""Lit pictures of a surface, as the truth, a model and classical parallax mapping see it."""
