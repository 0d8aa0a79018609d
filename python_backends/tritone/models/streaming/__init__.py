"""Causal layers that carry their history per slot, so that any chunking gives the whole clip's result.

Activations are [time, batch, channels]: a convolution's tap is then one matrix product on a contiguous slice.
"""
