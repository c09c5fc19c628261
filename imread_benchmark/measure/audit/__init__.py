"""Support audits, and the support sets that follow from them."""
