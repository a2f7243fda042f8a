//! What becomes of a decision: files, reports and user data.

pub mod audit;
pub mod binary;
pub mod json;
pub mod plan;
pub mod prometheus;
pub mod repair;
pub mod report;
pub mod units;
pub mod user_data;
pub mod write;
