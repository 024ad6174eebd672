"""Reading a photo as the recognizer does."""

from ferjax.faces.images import read_image

__all__ = ["read_image"]
