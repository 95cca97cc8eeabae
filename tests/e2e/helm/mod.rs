//! Charts as releases. Real Helm is the oracle.

mod argo_hooks;
pub mod chart;
mod edits;
mod generated;
mod hooks;
mod inputs;
mod kustomized;
mod lookup;
pub mod oracle;
mod records;
mod takeover;
mod upgrade;
mod wrapped;
