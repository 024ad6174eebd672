"""Every source of faces, read into one record of arrays; splits and folds."""
