//! The host's memory: from the system's limits to the bytes that a plan may count on, and threads that fit in them.
//!
//! Two resources can run out. *Resident* memory is bounded by the machine and by cgroups, which kill a process that
//! passes them. *Address space* is bounded by `ulimit -v` and `-d`, past which an allocation aborts.

mod limits;
mod pages;
mod threads;

use std::path::Path;

pub use pages::written_zeros;
use sysinfo::{MemoryRefreshKind, System};
pub use threads::{ThreadError, thread_pool};

/// A smaller request is granted without asking the system, which would take longer than filling the memory.
const NEGLIGIBLE_BYTES: usize = 4 << 20;

/// The bytes that this process can still allocate and use, with the threads of the current `rayon` pool at work.
pub fn available_host_memory() -> usize {
    let root = Path::new("/");
    let address_space = limits::address_space(root).map(|left| left.saturating_sub(threads::unreserved_bytes()));
    let least = [machine_memory(), limits::cgroup_memory(root), address_space].into_iter().flatten().min();
    least.map_or(usize::MAX, limits::plannable)
}

/// The [available bytes](available_host_memory), if they are fewer than `needed`.
pub fn host_memory_shortage(needed: usize) -> Option<usize> {
    (needed >= NEGLIGIBLE_BYTES).then(available_host_memory).filter(|&available| available < needed)
}

/// What the machine can give without swapping, if its system says.
fn machine_memory() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    (system.total_memory() > 0).then(|| system.available_memory().try_into().unwrap_or(usize::MAX))
}
