"""Images as the directions of their edges."""
