//! From the text of a problem file to its parts, each with its position.

mod document;
mod repair;
mod settings;
mod value;

pub(crate) use document::{Data, Document, Entry, Number, Range, Sigma, UnknownEntry};
pub(crate) use value::{Text, landed_in};
