//! What a helper prints, and how long that is good for.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::Value;

use crate::Login;

/// The protocol has no field for a lifetime. The clouds' tokens last an hour or more.
const KEEP_SECONDS: i64 = 15 * 60;
const MARGIN_SECONDS: i64 = 60;
/// The user name that marks an identity token.
const TOKEN_USER: &str = "<token>";

#[derive(Clone)]
pub(super) struct Grant {
    pub login: Login,
    /// By the wall clock, which also runs while a machine sleeps.
    renew_at: i64,
}

impl Grant {
    /// `Some(None)` for the empty answer that some helpers give for an unknown host.
    pub fn parse(output: &[u8]) -> Option<Option<Self>> {
        // Docker reads the first value, and its field names in any case.
        let answer = serde_json::Deserializer::from_slice(output).into_iter::<Value>().next()?.ok()?;
        let field = |name| answer.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str();
        let (user, secret) = (field("Username").unwrap_or_default(), field("Secret")?);
        let login = match user {
            _ if secret.is_empty() => return Some(None),
            TOKEN_USER => Login::identity_token(secret)?,
            _ => Login::password(format!("{user}:{secret}").as_bytes())?,
        };
        let stated = expiry(secret).map_or(i64::MAX, |second| second.saturating_sub(MARGIN_SECONDS));
        Some(Some(Self { login, renew_at: stated.min(Timestamp::now().as_second() + KEEP_SECONDS) }))
    }

    pub fn lasts(&self) -> bool {
        Timestamp::now().as_second() < self.renew_at
    }
}

/// Of a JSON Web Token, which ACR's are.
fn expiry(secret: &str) -> Option<i64> {
    let claims = URL_SAFE_NO_PAD.decode(secret.split('.').nth(1)?).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_a_password_an_identity_token_or_nothing() {
        let login = |output: &str| Grant::parse(output.as_bytes()).map(|grant| grant.map(|grant| grant.login));
        assert_eq!(login("{\"Username\": \"a\", \"Secret\": \"b\"}\r\nbye"), Some(Login::password(b"a:b")));
        assert_eq!(login(r#"{"username": "<token>", "secret": "b"}"#), Some(Login::identity_token("b")));
        assert_eq!(login(r#"{"Username": "", "Secret": ""}"#), Some(None));
        for output in ["", "b", "[]", r#"{"Username": "a"}"#, r#"{"Username": "<token>", "Secret": "a\nb"}"#] {
            assert_eq!(login(output), None, "{output}");
        }
    }

    #[test]
    fn a_token_is_kept_until_shortly_before_its_end_and_for_a_quarter_of_an_hour_at_most() {
        let now = Timestamp::now().as_second();
        let renew_at = |end: i64| {
            let secret = format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(json!({"exp": end}).to_string()));
            Grant::parse(json!({"Username": "a", "Secret": secret}).to_string().as_bytes()).unwrap().unwrap().renew_at
        };
        assert_eq!(renew_at(now + 100), now + 40);
        assert!(renew_at(i64::MAX) <= Timestamp::now().as_second() + KEEP_SECONDS);
        assert!(renew_at(i64::MIN) < now);
    }
}
