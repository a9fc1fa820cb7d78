"""SO(3), scalar and batched; the JIT decorator; memory-mapped arrays."""
