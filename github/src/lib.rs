//! Trades the GitHub App in a Secret for installation tokens, which serve as a password for git and for the API.
//!
//! ```no_run
//! # let secret = std::collections::BTreeMap::new();
//! let tokens = croft_github::Tokens::default();
//! if let Some(login) = tokens.login(&secret, "https://github.com/shop/deploy.git")? {
//!     assert_eq!(login.username, "x-access-token");
//! }
//! # Ok::<(), croft_github::Error>(())
//! ```

mod api;
mod app;
mod error;
mod jwt;
mod tokens;

pub use app::has_app;
pub use error::Error;
pub use tokens::{Login, Tokens};

type SecretData = std::collections::BTreeMap<String, Vec<u8>>;
