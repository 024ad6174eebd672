"""Where the eyes lie in the crops that the models expect, for an app that cuts its own."""

from ferjax.faces.cropping import EYE_DISTANCE, EYE_HEIGHT

__all__ = ["EYE_DISTANCE", "EYE_HEIGHT"]
