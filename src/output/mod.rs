//! What becomes of a decision: files, reports and user data.

pub mod plan;
pub mod report;
pub mod units;
pub mod user_data;
pub mod write;
