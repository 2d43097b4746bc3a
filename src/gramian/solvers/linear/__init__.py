"""Logistic regression: its objective, the curvature of that, and three ways down."""
