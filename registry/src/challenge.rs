//! The `WWW-Authenticate` header.

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Challenge {
    Basic,
    Bearer(TokenService),
}

/// Where to get a token, and what to ask for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct TokenService {
    pub realm: String,
    pub service: Option<String>,
    pub scopes: Vec<String>,
}

type Parameters = Vec<(String, String)>;

impl Challenge {
    /// Those in one header that croft can answer. Commas part both challenges and their parameters.
    pub fn parse(header: &str) -> Vec<Self> {
        let mut schemes: Vec<(String, Parameters)> = Vec::new();
        for (words, value) in items(header) {
            let words: Vec<_> = words.split_whitespace().map(str::to_ascii_lowercase).collect();
            match (words.as_slice(), value, schemes.last_mut()) {
                ([key], Some(value), Some((_, parameters))) => parameters.push((key.clone(), value)),
                ([scheme, key], Some(value), _) => schemes.push((scheme.clone(), vec![(key.clone(), value)])),
                ([scheme, ..], None, _) => schemes.push((scheme.clone(), Vec::new())),
                _ => {}
            }
        }
        schemes.iter().filter_map(|(scheme, parameters)| Self::of(scheme, parameters)).collect()
    }

    fn of(scheme: &str, parameters: &Parameters) -> Option<Self> {
        let parameter = |name: &str| parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        let scopes = parameter("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect();
        match scheme {
            "basic" => Some(Self::Basic),
            "bearer" => {
                Some(Self::Bearer(TokenService { realm: parameter("realm")?, service: parameter("service"), scopes }))
            }
            _ => None,
        }
    }
}

/// What stands between commas: some words, and the value after `=`. A quoted value may hold commas and escapes.
fn items(text: &str) -> Vec<(&str, Option<String>)> {
    let mut items = Vec::new();
    let mut rest = text.chars();
    while !rest.as_str().is_empty() {
        let (words, after) = rest.as_str().split_at(rest.as_str().find(['=', ',']).unwrap_or(rest.as_str().len()));
        rest = after.chars();
        items.push((words, (rest.next() == Some('=')).then(|| value(&mut rest))));
    }
    items
}

fn value(rest: &mut std::str::Chars) -> String {
    let (mut value, mut quoted) = (String::new(), false);
    while let Some(c) = rest.next() {
        match c {
            '"' => quoted = !quoted,
            '\\' if quoted => value.extend(rest.next()),
            ',' if !quoted => break,
            ' ' if !quoted => {}
            _ => value.push(c),
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bearer(realm: &str, service: Option<String>, scopes: &[&str]) -> Challenge {
        let scopes = scopes.iter().map(|scope| (*scope).to_owned()).collect();
        Challenge::Bearer(TokenService { realm: realm.into(), service, scopes })
    }

    #[test]
    fn schemes_are_told_apart() {
        assert_eq!(Challenge::parse("Basic realm=\"x\""), [Challenge::Basic]);
        assert_eq!(Challenge::parse("bearer Realm=a"), [bearer("a", None, &[])]);
        assert_eq!(Challenge::parse("Bearer service=\"x\""), []);
        assert_eq!(Challenge::parse("Negotiate"), []);
        let several = "Negotiate YQ==, Basic,Bearer realm = a, scope=\"b c\", Digest realm=d, service=e";
        assert_eq!(Challenge::parse(several), [Challenge::Basic, bearer("a", None, &["b", "c"])]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn quoted_values_come_back_whole(realm in "[a,= \"\\\\é]{0,8}", service in "[a,= \"]{0,8}") {
            let header = format!("Bearer scope=\"a:pull,push\", realm={realm:?},service={service:?}");
            prop_assert_eq!(Challenge::parse(&header), [bearer(&realm, Some(service), &["a:pull,push"])]);
        }
    }
}
