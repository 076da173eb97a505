//! Seeded tests of the planner's rules, and of whole releases under faults.

mod ordering;
mod seeds;
mod simulation;
