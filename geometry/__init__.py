"""Mathematics in NumPy and SciPy, free of Keras and MLflow."""
