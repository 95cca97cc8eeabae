use std::io::{self, Read};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::skim::Pieces;
use super::*;

fn read(reader: impl Read) -> Result<Vec<String>> {
    let mut found = Vec::new();
    let mut note = |it: &Entry| found.push(format!("{} {} {} {}", it.name, it.version, it.digest.is_some(), it.url));
    parse(BufReader::new(reader), "INDEX", &mut note).map(|()| found)
}

#[test]
fn every_style_of_index_gives_the_same_entries() {
    let hex = "aB".repeat(32);
    let block = format!(
        "apiVersion: v1\nentries:\n  db:\n  - annotations:\n      version: 9.9.9\n      notes: |\n        - version: 8.8.8\n\n        \
         urls:\n    dependencies:\n    - version: 7.7.7\n    description: \"Fast \u{1f680}\n      # and safe\"\n    digest: {hex}\n    \
         urls:\n    - db.tgz\n    - other.tgz\n    version: 1.10\n  - null\n  - version: 0.1.0\n  none: []\n  web:\n  - version: '2.0.0'\n    \
         urls: [https://h.example/web.tgz]\ngenerated: now\n"
    );
    let indented = format!(
        "---\n# note\nentries:\n    \"db\":\n        -   appVersion: &v 1.10\n            maintainers: &m\n            - name: a\n            \
         version: *v\n            digest: sha256:{hex}\n            urls:\n                - db.tgz\n    web:\n        -\n            \
         maintainers: *m\n            version: 2.0.0\n            digest: short\n            urls:\n            - https://h.example/web.tgz\n\
         apiVersion: v1"
    );
    let flow = format!(
        "{{apiVersion: v1, entries: {{db: [{{version: 1.10, digest: {hex}, urls: [db.tgz]}}],\n  \
         web: [{{version: 2.0.0, urls: ['https://h.example/web.tgz']}}]}}}}"
    );
    let json = format!(
        r#" {{ "apiVersion": "v1", "entries": {{"db": [{{"description": "\ud83d\ude80", "version": "1.10", "digest": "{hex}",
        "urls": ["db.tgz"]}}, null, {{"version": "0.1.0"}}], "none": null, "web": [{{"version": "2.0.0", "urls": ["https:\/\/h.example/web.tgz"]}}]}}}}"#
    );
    for text in [block, indented, flow, json] {
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            assert_eq!(
                read(text.as_bytes()).unwrap(),
                ["db 1.10 true db.tgz", "web 2.0.0 false https://h.example/web.tgz"],
                "{text}"
            );
        }
    }
}

#[test]
fn what_is_no_index_is_refused_with_its_line() {
    for (text, cause) in [
        ("", "no apiVersion"),
        ("<html>Log in</html>", "no apiVersion"),
        (r#"{"error": "no"}"#, "no apiVersion"),
        (r#"{"apiVersion": "v1", "entries": {"a": ["#, "EOF"),
        ("apiVersion: v1\nentries:\n  a:\n  - home: x\n    icon: y\n    version: a: b\n", "line 6"),
    ] {
        let message = read(text.as_bytes()).unwrap_err().message;
        assert!(message.contains("INDEX is not the index") && message.contains(cause), "{message}");
    }
}

#[test]
fn an_endless_value_or_too_many_anchors_are_refused() {
    for (start, filler) in
        [("apiVersion: ", b'a'), ("a: \"", b'\n'), (r#"{"apiVersion": ""#, b'a'), (r#"{"a": ["#, b' ')]
    {
        let message = read(start.as_bytes().chain(io::repeat(filler).take(1 << 20))).unwrap_err().message;
        assert!(message.contains("limit of 256 KiB"), "{start}: {message}");
    }
    let anchors: String = (0..22_000).map(|number| format!("- &a{number} x\n")).collect();
    assert!(read(format!("a:\n{anchors}").as_bytes()).unwrap_err().message.contains("anchors"));
}

#[test]
fn a_long_field_that_is_not_needed_is_passed_over() {
    let text = format!(
        "apiVersion: v1\nentries:\n  a:\n  - icon: {}\n    urls: [u]\n    version: 1.0.0\n",
        "x".repeat(1 << 20)
    );
    assert_eq!(read(text.as_bytes()).unwrap(), ["a 1.0.0 false u"]);
}

struct Whole(Vec<u8>);

impl Pieces for Whole {
    fn next_piece(&mut self, piece: &mut Vec<u8>) -> io::Result<bool> {
        *piece = std::mem::take(&mut self.0);
        Ok(!piece.is_empty())
    }
}

const FIELDS: [&str; 10] = [
    "description: plain\n  - and more",
    "notes: |\n  - version: 6.0.0\n\n  # urls:\n  urls: [no]",
    "home: 'a\n  - b: c'",
    "dependencies:\n- version: 7.0.0\n  urls:\n  - no",
    "maintainers:\n    - version: 8.0.0",
    "keywords: [a,\n  b]",
    "annotations:\n  urls:\n  - no",
    "\"quoted key\": x",
    "x-y:\n- z",
    "empty:\n# comment",
];

fn entry() -> impl Strategy<Value = Vec<String>> {
    let urls = prop::sample::select(&["urls:\n- a\n- b", "urls:\n  - c", "urls: [d,\n  e]", "urls:\n- >-\n  f"][..]);
    let fields = (prop::sample::subsequence(&FIELDS[..], 0..6), urls, 0..100).prop_map(|(fields, urls, number)| {
        fields
            .into_iter()
            .chain([urls])
            .map(str::to_owned)
            .chain([format!("version: 1.0.{number}")])
            .collect::<Vec<_>>()
    });
    fields.prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn skimming_changes_no_entry(charts in prop::collection::vec((0..3usize, 1..4usize, prop::collection::vec(entry(), 1..4)), 1..4)) {
        let (mut text, mut count) = ("apiVersion: v1\nentries:\n".to_owned(), 0);
        for (number, (indent, gap, entries)) in charts.into_iter().enumerate() {
            text += &format!("  chart{number}:\n");
            for fields in entries {
                let lines = fields.join("\n").replace('\n', &format!("\n{}", " ".repeat(3 + indent + gap)));
                text += &format!("{}-{}{lines}\n", " ".repeat(2 + indent), " ".repeat(gap));
                count += 1;
            }
        }
        let (mut whole, mut skimmed) = (Vec::new(), Vec::new());
        yaml::parse(Whole(text.clone().into()), &mut |entry| whole.push(entry.clone())).unwrap();
        parse(text.as_bytes(), "", &mut |entry| skimmed.push(entry.clone())).unwrap();
        prop_assert_eq!(whole.len(), count);
        prop_assert_eq!(skimmed, whole);
    }
}
