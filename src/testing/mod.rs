//! Tests that need the crate's private parts, and what they share. None of this is in the program.

#[cfg(test)]
pub mod audits;
#[cfg(test)]
mod chart_schema;
pub mod fuzz;
#[cfg(test)]
mod hints;
#[cfg(test)]
mod options_table;
#[cfg(test)]
mod parsers;
#[cfg(test)]
mod promises;
#[cfg(test)]
mod search;
#[cfg(test)]
pub mod sketch;
#[cfg(test)]
pub mod table;
#[cfg(test)]
#[path = "../../tests/twins/mod.rs"]
mod twins;
#[cfg(test)]
mod verdicts;
#[cfg(test)]
pub mod world;
