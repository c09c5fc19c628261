"""Packages, and what finds, describes and builds them."""
