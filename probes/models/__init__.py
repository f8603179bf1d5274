"""The kinds of model that can be measured, behind one interface."""
