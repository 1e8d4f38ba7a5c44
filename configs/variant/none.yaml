# The settings as they are, to compare the other variants with.
