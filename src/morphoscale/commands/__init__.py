"""One module for each console script. They import PyTorch late, so that `--help` is quick."""
