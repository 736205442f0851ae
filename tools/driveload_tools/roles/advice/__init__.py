"""Advice: which assistance to offer."""
