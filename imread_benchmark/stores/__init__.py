"""Stores: where packages, environments and bundles go to reach another machine."""
