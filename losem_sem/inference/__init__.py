"""Standard errors, intervals and resampling for fitted batches."""
