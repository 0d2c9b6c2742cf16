//! Smoothers of one variable, and additive models built from them.

pub mod bspline;
