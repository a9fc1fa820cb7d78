"""Clock models, timestamp repair, synchronisation and resampling, causal and batch."""
