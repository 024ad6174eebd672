"""Protocols made of training runs."""
