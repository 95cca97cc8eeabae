//! The limits of what croft may do and may show.

mod promises;
mod rights;
mod scope;
mod secrets;
