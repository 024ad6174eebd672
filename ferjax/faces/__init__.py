"""From files to faces: decoding, detecting and cropping, for both training data and prediction. It needs no JAX."""
