//! The user's `~/.netrc`, which git reads through curl.

use std::str::Chars;

use crate::text;

/// The user name and password for `host`.
pub(super) fn login(host: &str, user: Option<&str>) -> Option<(String, String)> {
    find(&text::decode(&std::fs::read(std::env::home_dir()?.join(".netrc")).ok()?), host, user)
}

/// A `default` entry is passed over: a redirect could lead its password anywhere.
fn find(netrc: &str, host: &str, user: Option<&str>) -> Option<(String, String)> {
    entries(netrc).into_iter().filter(|entry| entry.machine.eq_ignore_ascii_case(host)).find_map(|entry| {
        let login = entry.login.or(user.map(str::to_owned))?;
        user.is_none_or(|user| user == login).then_some((login, entry.password?))
    })
}

#[derive(Default)]
struct Entry {
    machine: String,
    login: Option<String>,
    password: Option<String>,
}

fn entries(netrc: &str) -> Vec<Entry> {
    let (mut entries, mut words) = (Vec::<Entry>::new(), words(netrc).into_iter());
    while let Some(word) = words.next() {
        match (word.as_str(), entries.last_mut()) {
            ("machine", _) => entries.push(Entry { machine: words.next().unwrap_or_default(), ..Entry::default() }),
            ("default", _) => entries.push(Entry::default()),
            ("login", Some(entry)) => entry.login = words.next(),
            ("password", Some(entry)) => entry.password = words.next(),
            ("account", _) => drop(words.next()),
            _ => {}
        }
    }
    entries
}

/// Without comments, and without macros, which end at a blank line.
fn words(netrc: &str) -> Vec<String> {
    let (mut words, mut lines) = (Vec::new(), netrc.lines().map(str::trim));
    while let Some(line) = lines.next() {
        if line.split_whitespace().next() == Some("macdef") {
            lines.find(|line| line.is_empty());
        } else if !line.starts_with('#') {
            let mut rest = line.chars();
            words.extend(std::iter::from_fn(|| word(&mut rest)));
        }
    }
    words
}

/// In double quotes, a word may hold spaces and escapes.
fn word(rest: &mut Chars) -> Option<String> {
    let first = rest.find(|c| !c.is_whitespace())?;
    if first != '"' {
        return Some([first].into_iter().chain(rest.take_while(|c| !c.is_whitespace())).collect());
    }
    let mut word = String::new();
    loop {
        word.push(match rest.next()? {
            '"' => return Some(word),
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_entry_of_the_host_and_user_counts() {
        let netrc = "# machine a login x password x\nmachine a login one password default\n\
                     machine a password 2 login two\nmachine b login three\ndefault login any password 4";
        let found = |host, user| super::find(netrc, host, user).map(|(user, password)| format!("{user}:{password}"));
        assert_eq!(found("A", None).as_deref(), Some("one:default"));
        assert_eq!(found("a", Some("two")).as_deref(), Some("two:2"));
        assert_eq!([found("a", Some("three")), found("b", None), found("c", None)], [None, None, None]);
    }

    #[test]
    fn quotes_macros_and_a_missing_login_are_read_as_curl_does() {
        let netrc = "macdef init\nmachine a login no password no\n\nmachine a login me password \"x \\\"y\\\\\"\n\
                     machine b password token\nmachine c account password login me password 3";
        let found = |host, user| super::find(netrc, host, user).map(|(user, password)| format!("{user}:{password}"));
        assert_eq!(found("a", None).as_deref(), Some("me:x \"y\\"));
        assert_eq!(found("b", Some("me")).as_deref(), Some("me:token"));
        assert_eq!(found("c", None).as_deref(), Some("me:3"));
    }
}
