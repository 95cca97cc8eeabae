//! Which files of a source Flux leaves out: `.sourceignore`, `spec.ignore`, and its own lists.
//!
//! The patterns are git's, with one difference: a file can be taken back in although its folder is left out.

use crate::flux::glob::Glob;

pub(super) const FILE_NAME: &str = ".sourceignore";

const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// These count only for a source that has no pattern of its own.
const BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml \
    .goreleaser.yml .sops.yaml .flux.yaml";

#[derive(Debug, Clone)]
pub(super) struct Exclusions(Vec<Pattern>);

#[derive(Debug, Clone)]
struct Pattern {
    /// The folder of the file that has it, with a `/` at the end unless it is the root.
    folder: String,
    segments: Vec<Segment>,
    takes_back: bool,
    is_for_folders: bool,
}

#[derive(Debug, Clone)]
enum Segment {
    AnyFolders,
    Name(Glob),
}

impl Exclusions {
    /// From pairs of a folder and the text that speaks of it. A later pattern wins.
    pub fn new<'a>(texts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let lines = |(folder, text): (&'a str, &'a str)| {
            text.trim_start_matches('\u{feff}').lines().map(move |line| (folder, line))
        };
        let own: Vec<_> = texts
            .into_iter()
            .flat_map(lines)
            .filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty())
            .collect();
        let built_in = ALWAYS.split(' ').chain(BY_DEFAULT.split(' ').filter(|_| own.is_empty())).map(|line| ("", line));
        Exclusions(
            built_in.chain(own.iter().copied()).filter_map(|(folder, line)| Pattern::parse(folder, line)).collect(),
        )
    }

    pub fn excludes(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().rev().find(|pattern| pattern.matches(path, is_folder)).is_some_and(|pattern| !pattern.takes_back)
    }

    /// Whether something in a folder that is left out may be taken back in.
    pub fn takes_any_back(&self) -> bool {
        self.0.iter().any(|pattern| pattern.takes_back)
    }
}

impl Pattern {
    fn parse(folder: &str, line: &str) -> Option<Pattern> {
        let (takes_back, line) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let line = if line.ends_with("\\ ") { line } else { line.trim_end_matches(' ') };
        let (is_for_folders, line) = line.strip_suffix('/').map_or((false, line), |rest| (true, rest));
        let segments = if line.contains('/') {
            let segment = |name: &str| match name {
                "**" => Some(Segment::AnyFolders),
                _ if name.contains("**") => None,
                _ => Glob::parse(name).map(Segment::Name),
            };
            line.split('/').filter(|name| !name.is_empty()).map(segment).collect::<Option<_>>()?
        } else {
            vec![Segment::AnyFolders, Segment::Name(Glob::parse(line)?)]
        };
        let folder = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        Some(Pattern { folder, segments, takes_back, is_for_folders })
    }

    /// Whether it matches the path, or a folder on the way there.
    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let Some(path) = path.strip_prefix(&self.folder) else { return false };
        let mut names = path.split('/');
        let (mut may_skip, mut has_matched) = (false, false);
        for segment in &self.segments {
            match segment {
                Segment::AnyFolders => may_skip = true,
                Segment::Name(glob) => {
                    let tries = if std::mem::take(&mut may_skip) { usize::MAX } else { 1 };
                    has_matched = names.by_ref().take(tries).any(|name| glob.matches(name));
                    if !has_matched {
                        return false;
                    }
                }
            }
        }
        has_matched && (is_folder || !self.is_for_folders || names.next().is_some())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn kept<'a>(texts: &[(&str, &str)], files: &[&'a str]) -> Vec<&'a str> {
        let exclusions = Exclusions::new(texts.iter().copied());
        files.iter().copied().filter(|file| !exclusions.excludes(file, false)).collect()
    }

    #[test]
    fn a_pattern_of_the_source_replaces_the_defaults_but_not_gits_own_files() {
        let files = ["a/.sops.yaml", ".github/workflows/ci.yaml", "a/.gitignore", "logo.png", "a/web.yaml", "a.md"];
        assert_eq!(kept(&[("", "# nothing\n\n")], &files), ["a/web.yaml", "a.md"]);
        assert_eq!(
            kept(&[("", "*.md")], &files),
            ["a/.sops.yaml", ".github/workflows/ci.yaml", "logo.png", "a/web.yaml"]
        );
    }

    #[test]
    fn a_file_is_taken_back_from_a_folder_that_is_left_out() {
        let files = ["top.yaml", "deploy/prod/a.yaml", "deploy/prod/x/a.md", "deploy/test/a.yaml"];
        assert_eq!(kept(&[("", "/*\n!/deploy/prod/\n/deploy/**/*.md\n")], &files), ["deploy/prod/a.yaml"]);
    }

    #[test]
    fn a_file_speaks_of_its_own_folder_and_a_later_one_wins() {
        let files = ["x.yaml", "a/x.yaml", "a/b/x.yaml", "ab/x.yaml", "a/tmp", "a/b/tmp/y.yaml"];
        assert_eq!(kept(&[("a", "/x.yaml\ntmp/")], &files), ["x.yaml", "a/b/x.yaml", "ab/x.yaml", "a/tmp"]);
        assert_eq!(kept(&[("", "*"), ("a/b", "!x.yaml")], &files), ["a/b/x.yaml"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn line_ends_and_a_byte_order_mark_change_nothing(text in "([!/]?[ab*/\\[]{0,4}\n){0,4}", path in "[ab](/[ab]){0,3}") {
            let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            prop_assert_eq!(kept(&[("", &saved)], &[&path]), kept(&[("", &text)], &[&path]));
        }

        #[test]
        fn what_is_in_an_excluded_folder_is_excluded(text in "(/?[ab*/]{1,4}\n){1,3}", folder in "[ab](/[ab]){0,2}") {
            let exclusions = Exclusions::new([("", text.as_str())]);
            let file = folder.clone() + "/file";
            prop_assert!(!exclusions.excludes(&folder, true) || exclusions.excludes(&file, false));
        }
    }
}
