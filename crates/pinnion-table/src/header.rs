//! Column names, and matching them to the names that a caller wants.

use crate::error::{Fault, TableError, excerpt};
use crate::units::strip_unit;

/// The names of a table's columns.
#[derive(Debug, Clone)]
pub struct Header {
    pub(crate) file: String,
    pub(crate) names: Vec<String>,
    /// Where the names stand, in the formats that have lines.
    pub(crate) line: Option<usize>,
}

impl Header {
    /// One name per column, as written. A column without a name has an empty one.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// False where the file has no header row.
    pub fn is_named(&self) -> bool {
        self.names.iter().any(|name| !name.is_empty())
    }

    /// The column of each wanted name, or `None` where the table lacks it.
    ///
    /// Names match exactly, then without a unit (`T [K]`), then in any letter case. A column that is taken at one stage
    /// is not offered at the next, so pass all names at once: with both `t` and `T` wanted, neither takes the other's.
    ///
    /// # Errors
    /// A name fits two columns equally well, or a column fits two names.
    pub fn find(&self, wanted: &[&str]) -> Result<Vec<Option<usize>>, TableError> {
        let stages: [fn(&str, &str) -> bool; 3] = [
            |column, name| column == name,
            |column, name| strip_unit(column) == name,
            |column, name| [column, strip_unit(column)].iter().any(|column| fold_case(column).eq(fold_case(name))),
        ];
        let mut found = vec![None; wanted.len()];
        for fits in stages {
            let earlier = found.clone();
            for (slot, &name) in wanted.iter().enumerate().filter(|&(slot, _)| earlier[slot].is_none()) {
                let mut columns = (0..self.names.len()).filter(|&column| {
                    !name.is_empty() && fits(&self.names[column], name) && !earlier.contains(&Some(column))
                });
                let Some(column) = columns.next() else { continue };
                if let Some(other) = columns.next() {
                    let (first, second) = (self.describe(column), self.describe(other));
                    return Err(self.ambiguity(format!("`{name}` could be {first} or {second}; rename one of them")));
                }
                if let Some((rival, _)) = wanted.iter().zip(&found).find(|&(&w, &f)| f == Some(column) && w != name) {
                    let column = self.describe(column);
                    return Err(
                        self.ambiguity(format!("{column} could be `{rival}` or `{name}`; give it one of these names"))
                    );
                }
                found[slot] = Some(column);
            }
        }
        Ok(found)
    }

    fn describe(&self, column: usize) -> String {
        format!("column {} ({})", column + 1, excerpt(&self.names[column]))
    }

    fn ambiguity(&self, cause: String) -> TableError {
        self.line.into_iter().fold(Fault::new(cause), Fault::at).in_file(&self.file)
    }
}

/// Going through upper case also joins the micro sign with the Greek mu.
fn fold_case(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}
