"""Changes that make a torchvision pipeline faster. Runs time this code, and modules copy it."""
