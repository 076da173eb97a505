//! Seeded tests of the planner's rules, and of whole releases under faults.

mod ordering;
#[path = "../../../tables/tests/tables/seeds.rs"]
mod seeds;
mod simulation;
