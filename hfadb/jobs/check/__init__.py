"""Measure the protection in a copy."""
