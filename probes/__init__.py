"""Measurements that run a classifier."""
