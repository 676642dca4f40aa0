//! Dense networks with their derivatives attached, on the CPU and on CUDA.
