//! Large arrays of zeros on the host, which cost few page faults.

/// The entries of a page, and the bytes of a huge one.
const PAGE: usize = 4096 / size_of::<f64>();
#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// Zeros to add to. A fresh page that is read before it is written faults twice, and the second fault stops every thread.
pub fn written_zeros(length: usize) -> Vec<f64> {
    let mut zeros = vec![0.0; length];
    #[cfg(target_os = "linux")]
    {
        let (start, bytes) = (zeros.as_mut_ptr().cast::<u8>(), size_of_val(&zeros[..]));
        let skipped = start.align_offset(HUGE_PAGE);
        let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the range lies within the vector, and this advice changes no contents. It may be refused.
            unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
    let zero = std::hint::black_box(0.0);
    zeros.iter_mut().step_by(PAGE).for_each(|first| *first = zero);
    zeros
}
