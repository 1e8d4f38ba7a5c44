import inspect
import re

import pytest

from morphoscale import equivariance, functional, models, nn

PUBLIC = {
    name: getattr(package, name) for package in (functional, nn, models) for name in package.__all__
} | {
    name: function
    for name, function in inspect.getmembers(equivariance, inspect.isfunction)
    if function.__module__ == equivariance.__name__ and not name.startswith("_")
}


def listed_arguments(docstring):
    section = re.search(r"^Args:\n(.*?)(\n\n|\Z)", inspect.cleandoc(docstring), re.M | re.S)
    entries = re.findall(r"^    (\w[\w, ]*): \S", section[1], re.M) if section else []
    return [name for entry in entries for name in entry.split(", ")]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_docstring_lists_its_arguments(name):
    signature = inspect.signature(PUBLIC[name])
    arguments = [name for name in signature.parameters if name not in ("args", "kwargs")]
    assert listed_arguments(PUBLIC[name].__doc__) == arguments
