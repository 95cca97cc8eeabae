use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Ways to write `/spec/image`. `TAG` is the tag to change, and `OLD` the same text where it must stay.
const SPELLINGS: &[&str] = &[
    "spec:\n  image: reg:5000/app:TAG\n",
    "spec:\n    image:   \"app:TAG\"   # was app:OLD\n",
    "spec:\n  image:\n    'OLD/app:TAG'\n",
    "spec: {name: é, image: \"app:TAG\", other: \"app:OLD\"}\n",
    "spec:\n  image: !!str &i app:TAG\n  again: *i\n",
    "x: &i app:TAG\nspec:\n  image: *i\n",
    "x: &m\n  image: app:TAG\nspec:\n  <<: *m\n  name: app:OLD\n",
    "x: &m {image: \"app:OLD\"}\nspec:\n  <<: *m\n  image: app:TAG\n",
    "x: &m {image: \"app:TAG\"}\nz: &n {image: \"app:OLD\"}\nspec:\n  image: app:OLD\n  <<: [*m, *n]\n",
    "spec:\n  image: app:OLD\n  image: app:TAG\n",
    "spec:\n  image: >- # OLD\n    app:TAG\n  # app:OLD\n",
    "spec:\n  \"image\": \"a\\u002fb:TAG\"#OLD\n",
];

const FILLERS: &[&str] = &[
    "",
    "\n\n",
    "# image: app:OLD ünï 🎉\n",
    "script: |\n  spec:\n    image: app:OLD\n\n  done   \n",
    "list:\n- {image: \"app:OLD\"}\n-   [a, -]\n",
    "quote: \"it\\'s\"\n",
    "empty:\n",
];

const NEIGHBOURS: &[&str] = &[
    "",
    "---\n",
    "# only a comment\n---\n---\n",
    "other: app:OLD\n--- # next\n",
    "broken: [\n---\n",
    "a: b\n\u{feff}---\n",
];

fn encode(text: &str, encoding: u8) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(1000) })]

    #[test]
    fn only_the_bytes_of_the_tag_differ(
        (first, before, spelling, after) in (select(NEIGHBOURS), select(FILLERS), select(SPELLINGS), select(FILLERS)),
        end in select(&["", "---", "---\n", "...\n", "---\nlast: app:OLD"][..]),
        line_end in select(&["\n", "\r\n"][..]),
        encoding in 0..4u8,
        (old, new) in ("[a-z0-9_][a-z0-9._-]{0,9}", "[A-Za-z0-9_][a-z0-9._-]{0,9}(@sha256:[0-9a-f]{8})?"),
    ) {
        let template = [first, before, spelling, after, end].concat().replace('\n', line_end);
        let with = |tag: &str| encode(&template.replace("OLD", &old).replace("TAG", tag), encoding);
        let file = File::parse("a.yaml", &with(&old)).unwrap();
        let edit = file.maps().find_map(|map| map.pointer("/spec/image")?.replace(&old, &new));
        prop_assert!(edit.is_some(), "{}", template);
        prop_assert!(file.apply(&edit) == Some(with(&new)), "{}", template);
    }

    #[test]
    fn any_text_comes_back_unchanged(text in "[ab:&*<\\[\\]{},\"'#\\\\é \n-]{0,24}") {
        let file = File::parse("a.yaml", text.as_bytes()).unwrap();
        prop_assert_eq!(file.apply(&None).unwrap(), text.as_bytes());
    }
}

fn edited(text: &str, edits: impl Fn(Node) -> Vec<Edit>) -> Option<String> {
    let file = File::parse("a.yaml", text.as_bytes()).unwrap();
    file.apply(&edits(file.maps().next().unwrap())).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_plain_tag_gains_quotes_only_if_it_would_stop_being_text() {
    for (new, written) in [
        ("1.2.3", "1.2.3"),
        ("1.10", "\"1.10\""),
        ("12e3", "\"12e3\""),
        ("no", "\"no\""),
        ("2026-01-02", "\"2026-01-02\""),
    ] {
        let replace = |top: Node| vec![top.get("tag").unwrap().replace("v1", new).unwrap()];
        assert_eq!(edited("tag: v1 # c\n", replace).unwrap(), format!("tag: {written} # c\n"));
        assert_eq!(edited("tag: 'v1'\n", replace).unwrap(), format!("tag: '{new}'\n"));
    }
}

#[test]
fn text_that_would_break_out_of_the_scalar_is_refused() {
    let file = File::parse("a.yaml", b"tag: 'v1'").unwrap();
    assert_eq!(file.maps().find_map(|map| map.get("tag")?.replace("v1", "x'\nkind: 'y")), None);
}

#[test]
fn equal_edits_are_made_once_and_clashing_ones_not_at_all() {
    let both = |a: &'static str, b: &'static str| {
        move |top: Node| [("a", a), ("b", b)].map(|(key, new)| top.get(key).unwrap().replace("v1", new).unwrap()).into()
    };
    assert_eq!(edited("a: &t v1\nb: *t\n", both("v2", "v2")).unwrap(), "a: &t v2\nb: *t\n");
    assert_eq!(edited("a: &t v1\nb: *t\n", both("v2", "v3")), None);
}

#[test]
fn items_are_added_in_the_style_of_the_file() {
    let add = |top: Node| top.add_item("images", &[("name", "app"), ("newTag", "1.1")]).unwrap();
    for (before, after) in [
        ("a: b\r\n", "a: b\r\nimages:\r\n- name: app\r\n  newTag: \"1.1\"\r\n"),
        ("a: b # c", "a: b # c\nimages:\n- name: app\n  newTag: \"1.1\""),
        ("images:\n- name: x\n", "images:\n- name: app\n  newTag: \"1.1\"\n- name: x\n"),
        ("images:\n  - name: x\n", "images:\n  - name: app\n    newTag: \"1.1\"\n  - name: x\n"),
        ("images: []\n", "images: [{\"name\":\"app\",\"newTag\":\"1.1\"}]\n"),
    ] {
        assert_eq!(edited(before, add).unwrap(), after);
    }
}

#[test]
fn fields_are_added_in_the_style_of_the_file() {
    let add = |top: Node| vec![top.pointer("/l/0").unwrap().add_field("newTag", "v2").unwrap()];
    assert_eq!(edited("l:\n- a: b\n  c: d\n", add).unwrap(), "l:\n- a: b\n  newTag: v2\n  c: d\n");
    assert_eq!(edited("l: [{a: b}]\n", add).unwrap(), "l: [{\"newTag\": \"v2\", a: b}]\n");
}

#[test]
fn merges_that_explode_are_not_followed() {
    let levels = (1..60).map(|level| format!("m{level}: &m{level} {{<<: [*m{0}, *m{0}]}}\n", level - 1));
    let text: String = ["m0: &m0 {a: b}\n".to_owned()].into_iter().chain(levels).collect();
    assert_eq!(File::parse("a.yaml", text.as_bytes()).unwrap().maps().count(), 0);
}

#[test]
fn a_graft_adds_what_is_new_and_keeps_what_was_written() {
    let original = "# top\nkind: A\nlist:\n  - name: b # mine\n    x: 1\nspec:\n  tag: 'v1'";
    let rewritten =
        "kind: A\nlist: [{name: a}, {name: b, x: 1, z: 2}, {name: c}]\nspec: {tag: v2, u: {v: w}}\nt: 3\n---\nkind: B";
    let grafted = File::parse("a.yaml", original.as_bytes()).unwrap().graft(rewritten.as_bytes()).unwrap();
    assert_eq!(
        String::from_utf8(grafted).unwrap(),
        "# top\nkind: A\nlist:\n  - name: a\n  - name: b # mine\n    x: 1\n    z: 2\n  - name: c\n\
         spec:\n  tag: 'v2'\n  u:\n    v: w\nt: 3\n---\nkind: B\n"
    );
    assert_eq!(File::parse("a.yaml", b"{kind: A}").unwrap().graft(rewritten.as_bytes()), None);
}

#[test]
fn only_what_is_missing_or_blank_is_filled() {
    for (before, after) in [
        ("a:\r\n  b: # c\r\n", Some("a:\r\n  b: \"1.10\" # c\r\n")),
        ("a:\n  b:", Some("a:\n  b: \"1.10\"")),
        ("a:\n  b: ~\n", Some("a:\n  b: \"1.10\"\n")),
        ("a:\nc: 1\n", Some("a: {\"b\":\"1.10\"}\nc: 1\n")),
        ("a: {}\n", Some("a: {\"b\": \"1.10\"}\n")),
        ("{\"c\": 1}", Some("{\"a\": {\"b\":\"1.10\"}, \"c\": 1}")),
        ("c: 1\r\n", Some("a:\r\n  b: \"1.10\"\r\nc: 1\r\n")),
        ("a:\n  b: 'null'\n", None),
        ("a: [b]\n", None),
        ("a: text\n", None),
    ] {
        let file = File::parse("values.yaml", before.as_bytes()).unwrap();
        let edit = file.maps().next().unwrap().fill(&["a", "b"], "1.10");
        let edited = edit.map(|edit| String::from_utf8(file.apply([&edit]).unwrap()).unwrap());
        assert_eq!(edited.as_deref(), after, "{before:?}");
    }
}
