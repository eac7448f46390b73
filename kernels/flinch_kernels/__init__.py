"""The fused Triton kernels and their plain torch references."""
