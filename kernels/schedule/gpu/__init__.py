"""What planning for a GPU adds: a cost model, sizes of tiles and chunks, and the products that leave their kernels."""
