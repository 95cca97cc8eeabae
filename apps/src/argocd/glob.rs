//! The four kinds of file name pattern that Argo CD uses.

use regex::{Regex, RegexBuilder};

const MAX_PROGRAM_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// `include`, `exclude` and kinds: `*` matches `/` too, and `{a,b}` is a choice.
    Loose,
    /// The directory generator: `*` stays within one name.
    Segments,
    /// The file generator, as git's pathspecs: `*` matches `/` too, and a plain folder stands for all in it.
    Pathspec,
    /// Values files: `*` stays within one name, `**/` is any number of folders, and `{a,b}` is a choice.
    Recursive,
}

pub(super) struct Glob(Regex);

impl Glob {
    /// Absent for a malformed pattern.
    pub fn parse(pattern: &str, dialect: Dialect) -> Option<Self> {
        let whole = format!("^(?s:{})$", expression(pattern, dialect)?);
        RegexBuilder::new(&whole).size_limit(MAX_PROGRAM_BYTES).build().ok().map(Self)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

pub(super) fn has_wildcards(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// The folder that all matches are below.
pub(super) fn fixed_folder(pattern: &str) -> &str {
    let fixed = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    fixed.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The pattern as a regular expression.
pub(super) fn expression(pattern: &str, dialect: Dialect) -> Option<String> {
    let literal = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
    let any = if matches!(dialect, Dialect::Loose | Dialect::Pathspec) { "." } else { "[^/]" };
    let has_choices = matches!(dialect, Dialect::Loose | Dialect::Recursive);
    let (mut rest, mut out, mut open, mut begins_name) = (pattern.chars(), String::new(), 0, true);
    while let Some(character) = rest.next() {
        match character {
            '*' if dialect == Dialect::Recursive && begins_name && rest.as_str().starts_with("*/") => {
                rest.nth(1);
                out += "(?:.*/)?";
                continue;
            }
            '*' => out += &format!("{any}*"),
            '?' => out += any,
            '\\' => out += &literal(rest.next()?),
            '[' => {
                let (class, after) = rest.as_str().split_once(']')?;
                let marks: &[char] = match dialect {
                    Dialect::Loose => &['!'],
                    Dialect::Segments => &['^'],
                    Dialect::Pathspec | Dialect::Recursive => &['!', '^'],
                };
                let (start, members) = class.strip_prefix(marks).map_or(("[", class), |members| ("[^", members));
                let member = |member: char| if member == '-' { "-".to_owned() } else { literal(member) };
                out += &format!(
                    "{start}{}]",
                    Some(members).filter(|it| !it.is_empty())?.chars().map(member).collect::<String>()
                );
                rest = after.chars();
            }
            '{' if has_choices => (out, open) = (out + "(?:", open + 1),
            ',' if open > 0 => out.push('|'),
            '}' if open > 0 => (out, open) = (out + ")", open - 1),
            other => out += &literal(other),
        }
        begins_name = character == '/';
    }
    if dialect == Dialect::Pathspec && !has_wildcards(pattern) {
        out = format!("{}(?:/.*)?", out.trim_end_matches('/'));
    }
    (open == 0).then_some(out)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Dialect::*;
    use super::*;

    #[test]
    fn each_dialect_has_its_own_star_and_choices() {
        let cases = [
            (Loose, "*.yaml", "a/b.yaml", true),
            (Loose, "{a.yaml,env/*}", "env/x/y.json", true),
            (Loose, "{a.yaml,env/*}", "b/a.yaml", false),
            (Loose, "[!a]?", "bc", true),
            (Segments, "apps/*", "apps/a", true),
            (Segments, "apps/**", "apps/a/b", false),
            (Segments, "{a,b}", "a", false),
            (Segments, "[^a-c]", "b", false),
            (Pathspec, "envs/*/config.json", "envs/a/b/config.json", true),
            (Pathspec, "envs/**/config.json", "envs/config.json", false),
            (Pathspec, "envs", "envs/a.json", true),
            (Pathspec, "envs", "envs.json", false),
            (Recursive, "envs/**/*.yaml", "envs/a.yaml", true),
            (Recursive, "envs/**/*.yaml", "envs/a/b/c.yaml", true),
            (Recursive, "envs/*.yaml", "envs/a/b.yaml", false),
        ];
        for (dialect, pattern, text, expected) in cases {
            assert_eq!(Glob::parse(pattern, dialect).unwrap().matches(text), expected, "{dialect:?} {pattern} {text}");
        }
        assert!(["[", "[]", "{a", "a\\", "[z-a]"].iter().all(|pattern| Glob::parse(pattern, Loose).is_none()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn every_match_is_below_the_fixed_folder(pattern in r"[ab/*?.{},|(\\]{0,6}", text in "[ab/.|]{0,5}") {
            for dialect in [Loose, Segments, Pathspec, Recursive] {
                let matches = Glob::parse(&pattern, dialect).is_some_and(|glob| glob.matches(&text));
                prop_assert!(!matches || text.starts_with(fixed_folder(&pattern).trim_end_matches('/')));
            }
        }
    }
}
