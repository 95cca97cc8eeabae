//! Crashes, failed requests and broken watches, after which the namespace must equal git.

mod connections;
mod crashes;
mod disk;
mod eventful;
mod model;
mod requests;
mod throttling;
mod watches;
