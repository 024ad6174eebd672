"""Classifying, tracking and drawing faces, without JAX."""
