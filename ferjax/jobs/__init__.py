"""`ferjax predict` as a job: its files, its output, which can be continued, and its annotated copies."""
