# The device code of the CUDA back end.
