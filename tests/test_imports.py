from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other():
    """Not inside functions either, nor by way of others."""
    graph = grimp.build_graph("morphoscale", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("morphoscale.errors") < order.index("morphoscale.commands.train")
