"""LIBSVM's model files and svm-scale's range files. See docs/export.md."""
