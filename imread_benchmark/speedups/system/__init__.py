"""What Linux says of the machine and the container. The benchmark reads these too."""
