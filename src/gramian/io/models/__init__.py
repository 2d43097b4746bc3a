"""What a model file holds, and the model files of LIBSVM."""
