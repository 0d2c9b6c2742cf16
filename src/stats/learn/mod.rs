//! Prediction from many, correlated predictors: penalised fits, latent variables and discriminants.

pub mod lasso;
pub mod lda;
pub mod pca;
pub mod pls;
mod standardise;

pub use standardise::{Scaling, Standardised};
