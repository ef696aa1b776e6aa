"""The C backend: the machine, its compiler, the disk cache, and a launcher."""
