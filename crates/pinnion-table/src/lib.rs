//! Reads tables of numbers as people save them.
