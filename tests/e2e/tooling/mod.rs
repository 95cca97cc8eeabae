//! The benchmark, the demo and the harness of these tests.

mod bench;
mod demo;
mod harness;
