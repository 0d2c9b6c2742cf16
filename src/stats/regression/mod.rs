//! Linear and generalised linear models, and the search for the best subset of predictors.

mod branch;
pub mod family;
pub mod glm;
pub mod least_squares;
pub mod multinomial;
pub mod subsets;
