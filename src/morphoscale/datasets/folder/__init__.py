"""A user's own images. `morphoscale.layout` finds them; here they are split and read."""

from morphoscale.datasets.folder.source import Folder
from morphoscale.datasets.folder.unseen import UnseenImages

__all__ = ["Folder", "UnseenImages"]
