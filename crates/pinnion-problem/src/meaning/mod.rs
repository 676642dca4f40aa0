//! From a tree to real expressions: names are looked up, derivatives are taken, and complex values are split in two.

mod calls;
mod complex;
mod definitions;
mod hints;
mod ledger;
mod lower;
mod scope;
mod suffix;

pub(crate) use calls::{beyond_table, table_range};
pub(crate) use complex::Value;
pub(crate) use ledger::{Differentiated, Integral, Ledger, integral_index};
pub(crate) use lower::Lowering;
pub(crate) use scope::{Meaning, Scope};
