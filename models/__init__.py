"""The commented model files. They are installed as `losem_sem.model_files`."""
