//! Whether a problem can have one solution.

use crate::build::Draft;
use crate::diagnostic::Result;

pub(crate) fn check(_draft: &mut Draft) -> Result<()> {
    Ok(())
}
