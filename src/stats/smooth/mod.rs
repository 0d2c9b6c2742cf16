//! Smoothers of one variable, and additive models built from them.

pub mod additive;
pub mod bspline;
pub mod loess;
mod natural;
