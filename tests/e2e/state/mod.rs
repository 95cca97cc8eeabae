//! The stored state: its formats, and its loss.

mod bounds;
mod lost_state;
mod recovery;
mod stored;
