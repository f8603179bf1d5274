"""Readers that turn names, files and folders into a `Dataset`."""
