//! `.gitmodules`, in the syntax of git's configuration files, and the relative URLs in it.

use std::iter::Peekable;
use std::str::Chars;

use crate::diagnostic::{Diagnostic, DiagnosticKind, Source};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Module {
    name: String,
    pub path: String,
    /// With its line.
    pub url: Option<(String, u32)>,
}

pub(super) fn parse(bytes: &[u8], file: &Source) -> Result<Vec<Module>, Diagnostic> {
    let text = String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut reader = Reader { characters: text.chars().peekable(), line: 1 };
    reader.modules().ok_or_else(|| {
        let remedy = "correct it until `git config --list -f .gitmodules` works";
        Diagnostic::new(file.at(reader.line), DiagnosticKind::Syntax, "git cannot read this line", remedy)
    })
}

/// `url` as git takes it in a repository that came from `outer`. Absent if it leads above the server.
pub(crate) fn absolute(mut url: &str, outer: &str) -> Option<String> {
    if !url.starts_with("./") && !url.starts_with("../") {
        return Some(url.to_owned());
    }
    let path_start = match outer.split_once("://") {
        Some((scheme, rest)) => scheme.len() + 3 + rest.find('/').map_or(rest.len(), |slash| slash + 1),
        None => outer.find(':').map_or(0, |colon| colon + 1),
    };
    let (server, path) = outer.split_at(path_start);
    let mut names: Vec<_> = path.trim_end_matches('/').split('/').collect();
    while let Some((step @ ("." | ".."), rest)) = url.split_once('/') {
        if step == ".." {
            names.pop().filter(|name| !name.is_empty())?;
        }
        url = rest;
    }
    names.push(url.trim_end_matches('/'));
    Some(format!("{server}{}", names.join("/")))
}

struct Reader<'a> {
    characters: Peekable<Chars<'a>>,
    line: u32,
}

impl Reader<'_> {
    fn modules(&mut self) -> Option<Vec<Module>> {
        let (mut modules, mut positions) = (Vec::new(), std::collections::HashMap::new());
        let mut current = None;
        while let Some(&next) = self.characters.peek() {
            match next {
                '\n' | ' ' | '\t' | '\r' => self.line += u32::from(self.characters.next() == Some('\n')),
                '#' | ';' => _ = self.take_while(|c| c != '\n'),
                '[' => {
                    current = self.section()?.map(|name| {
                        *positions.entry(name.clone()).or_insert_with(|| {
                            modules.push(Module { name, ..Module::default() });
                            modules.len() - 1
                        })
                    });
                }
                _ if next.is_ascii_alphabetic() => {
                    let key = self.take_while(|c| c.is_ascii_alphanumeric() || c == '-').to_ascii_lowercase();
                    let (line, value) = (self.line, self.value()?);
                    match (current.map(|index| &mut modules[index]), key.as_str()) {
                        (Some(module), "path") => value.trim_end_matches('/').clone_into(&mut module.path),
                        (Some(module), "url") => module.url = (!value.is_empty()).then_some((value, line)),
                        _ => {}
                    }
                }
                _ => return None,
            }
        }
        Some(modules)
    }

    /// The submodule's name, if the section is one's.
    fn section(&mut self) -> Option<Option<String>> {
        self.characters.next();
        let head = self.take_while(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.').to_ascii_lowercase();
        if self.characters.next_if_eq(&']').is_some() {
            return Some(head.strip_prefix("submodule.").map(str::to_owned));
        }
        self.take_while(|c| c == ' ' || c == '\t');
        self.characters.next_if_eq(&'"')?;
        let mut name = String::new();
        loop {
            match self.characters.next().filter(|c| *c != '\n')? {
                '"' => break,
                '\\' => name.push(self.characters.next().filter(|c| *c != '\n')?),
                other => name.push(other),
            }
        }
        self.characters.next_if_eq(&']')?;
        Some((head == "submodule").then_some(name))
    }

    fn value(&mut self) -> Option<String> {
        self.take_while(|c| c == ' ' || c == '\t');
        if self.characters.next_if_eq(&'=').is_none() {
            return self.characters.peek().is_none_or(|c| *c == '\n').then(String::new);
        }
        let (mut value, mut spaces, mut is_quoted) = (String::new(), String::new(), false);
        while let Some(next) = self.characters.next_if(|c| *c != '\n') {
            match next {
                ' ' | '\t' | '\r' if !is_quoted => spaces.extend((!value.is_empty()).then_some(next)),
                '#' | ';' if !is_quoted => _ = self.take_while(|c| c != '\n'),
                _ => {
                    value += &std::mem::take(&mut spaces);
                    match (next, self.characters.next_if(|_| next == '\\')) {
                        ('"', _) => is_quoted = !is_quoted,
                        (_, Some('\n')) => self.line += 1,
                        (_, Some('n')) => value.push('\n'),
                        (_, Some('t')) => value.push('\t'),
                        (_, Some('b')) => value.push('\u{8}'),
                        (_, Some(itself @ ('\\' | '"'))) => value.push(itself),
                        (_, Some(_)) => return None,
                        ('\\', None) => {}
                        (other, None) => value.push(other),
                    }
                }
            }
        }
        (!is_quoted).then_some(value)
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.characters.next_if(|c| is_wanted(*c))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn relative_urls_start_from_the_outer_repository_and_stay_on_its_server() {
        let cases = [
            ("../lib.git", "https://host/org/app.git", Some("https://host/org/lib.git")),
            ("../../other/lib", "https://host:8/org/app/", Some("https://host:8/other/lib")),
            ("./lib", "ssh://git@host/app", Some("ssh://git@host/app/lib")),
            ("../../other/lib", "git@host:org/app", Some("git@host:other/lib")),
            ("../lib", "file:///srv/app", Some("file:///srv/lib")),
            ("https://else/lib", "https://host/app", Some("https://else/lib")),
            ("../../else/lib", "https://host/app", None),
        ];
        for (url, outer, expected) in cases {
            assert_eq!(absolute(url, outer).as_deref(), expected, "{url} in {outer}");
        }
    }

    const PIECES: [&str; 14] =
        ["a", "b/c", " ", "\"", "\"x; y\"", "#", ";", "\\\n", "\\\"", "\\\\", "\\q", "\r\n", "\nURL = ", "\n[core]"];

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 100,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_url_is_read_as_git_reads_it(
            head in prop::sample::select(&["[submodule \"m\"]\n", "\u{feff}[SubModule \"\\m\"] ", "[submodule.M]\r\n"][..]),
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..6),
        ) {
            let (text, folder) = (format!("{head}url = u{}\n", pieces.concat()), tempfile::tempdir().unwrap());
            std::fs::write(folder.path().join("f"), &text).unwrap();
            let mut git = Command::new(croft_test_tools::program("git"));
            let git = git.current_dir(&folder).args(["config", "-z", "-f", "f", "submodule.m.url"]).output().unwrap();
            let expected = git.status.success().then(|| String::from_utf8_lossy(&git.stdout).replace('\0', ""));
            let read = parse(text.as_bytes(), &Source::file("f")).ok();
            prop_assert_eq!(read.map(|mut modules| modules.remove(0).url.unwrap_or_default().0), expected);
        }
    }
}
