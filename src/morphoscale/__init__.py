"""Scale-equivariant networks on morphological scale-spaces, and morphological pooling.

The layers are in `morphoscale.nn` and `morphoscale.functional`, the networks in
`morphoscale.models`, and trained runs load through `morphoscale.deploy`.
"""
