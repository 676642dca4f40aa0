//! Finding and loading CUDA at run time, for pinnion.
