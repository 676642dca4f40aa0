//! How much of the host's memory can still be had.

use crate::EngineError;

/// Requests below this are granted without asking the system.
const NEGLIGIBLE_BYTES: usize = 64 << 20;

/// What is assumed of a system that does not say.
const ASSUMED_BYTES: u64 = 64 << 30;

/// Refuses a plan for `needed` more bytes that the host cannot meet, before any is allocated.
pub fn check_host_memory(needed: usize) -> Result<(), EngineError> {
    if needed < NEGLIGIBLE_BYTES {
        return Ok(());
    }
    let available = usize::try_from(available_bytes()).unwrap_or(usize::MAX);
    if needed <= available { Ok(()) } else { Err(EngineError::OutOfMemory { device: "CPU", needed, available }) }
}

fn available_bytes() -> u64 {
    let number_after = |path: &str, label: &str| -> Option<u64> {
        std::fs::read_to_string(path).ok()?.split_once(label)?.1.split_whitespace().next()?.parse().ok()
    };
    let system = number_after("/proc/meminfo", "MemAvailable:").map_or(ASSUMED_BYTES, |kilobytes| kilobytes << 10);
    let container = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    container.into_iter().filter_map(|path| number_after(path, "")).fold(system, u64::min)
}
