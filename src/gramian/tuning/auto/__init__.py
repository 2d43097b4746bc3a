"""The default models: views of the columns, a few kernel machines on them, and their blend."""
