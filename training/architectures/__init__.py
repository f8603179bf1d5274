"""Networks by name. They use only Keras's own layers, so a saved model loads without cutplane."""
