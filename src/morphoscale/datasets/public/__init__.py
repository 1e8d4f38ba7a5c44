"""Public data sets that are read as folders. `names/` lists the images of each split."""

from morphoscale.datasets.public.hippocampus import Hippocampus
from morphoscale.datasets.public.objects import DSB2018, EMPS
from morphoscale.datasets.public.pets import Pets

__all__ = ["DSB2018", "EMPS", "Hippocampus", "Pets"]
