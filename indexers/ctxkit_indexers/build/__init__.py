"""Keep a snapshot equal to the disk, on one machine or on Ray."""
