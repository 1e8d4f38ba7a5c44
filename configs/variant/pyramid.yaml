# The default model, under the name that it has beside its baselines.
