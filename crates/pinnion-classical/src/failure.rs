//! Why there is no classical solution.

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// Why finite differences gave no answer whose error is known. Each text is a clause.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// The problem is of a kind that the method does not cover.
    #[error("{0}")]
    NotCovered(String),
    /// The matrix of the discrete equations could not be solved.
    #[error("the discrete equations are singular")]
    Singular,
    /// A statement is infinite or NaN at a node.
    #[error("a statement has no finite value at a node of the grid")]
    NotFinite,
    /// Newton's method found no solution.
    #[error("Newton's method does not converge")]
    Diverged,
    /// The work ran out before three grids were solved.
    #[error("the grids that it needs are past the limit of work")]
    TooCostly,
    /// Finer grids do not bring the solutions closer together.
    #[error("the solution does not settle as the grid is refined")]
    Unsettled,
}

pub(crate) fn not_covered<T>(reason: impl Into<String>) -> Result<T> {
    Err(Failure::NotCovered(reason.into()))
}
