//! Writing CSV.

use std::fmt::Write;

use rayon::prelude::*;

/// Rows formatted by one thread at a time.
const BLOCK: usize = 4096;

/// A header row. A name that a spreadsheet would run as a formula gets an apostrophe, which keeps it text.
pub(crate) fn header(names: &[String]) -> String {
    let cell = |name: &String| {
        let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
        if name.contains([',', ';', '"', '\n', '\r', '\t']) {
            format!("\"{guard}{}\"", name.replace('"', "\"\""))
        } else {
            format!("{guard}{name}")
        }
    };
    names.iter().map(cell).collect::<Vec<_>>().join(",") + "\n"
}

/// Rows from columns of one length, with each number in the fewest digits that read back exactly.
pub(crate) fn rows(columns: &[&[f64]]) -> String {
    let length = columns.first().map_or(0, |column| column.len());
    let block = |start: usize| {
        let mut text = String::new();
        for row in start..length.min(start + BLOCK) {
            for column in columns {
                let _ = if column[row].is_nan() { text.write_str("nan,") } else { write!(text, "{:?},", column[row]) };
            }
            text.pop();
            text.push('\n');
        }
        text
    };
    (0..length).into_par_iter().step_by(BLOCK).map(block).collect()
}
