"""Figures. Each function returns a Matplotlib `Figure` and touches no global state."""
