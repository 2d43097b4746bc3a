"""Which method suits some data, and how sure that is."""
