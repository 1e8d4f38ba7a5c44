"""Hydra configuration, shipped as `morphoscale.configs`."""
