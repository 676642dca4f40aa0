//! Reads and checks pinnion's problem files.
