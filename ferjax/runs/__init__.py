"""The files of a run directory: what each holds, and how it is read and written. Nothing here imports JAX."""
