"""Images and video to faces: detect, crop, classify, track and draw. Never imports JAX."""
