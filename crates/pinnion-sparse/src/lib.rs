//! Solves sparse linear systems, once or in batches, on the CPU and on CUDA.
