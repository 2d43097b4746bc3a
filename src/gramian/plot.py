"""Figures as functions. Each draws on Matplotlib axes, given or new, and returns them."""
