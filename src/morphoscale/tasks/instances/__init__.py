"""Objects to count and measure."""

from morphoscale.tasks.instances.task import Instances

__all__ = ["Instances"]
