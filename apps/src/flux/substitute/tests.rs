use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn variables() -> Variables {
    let mut variables = Variables::default();
    let plain =
        [("path", "a/b.c/d.tar.gz"), ("word", "héLLo"), ("n", "3"), ("on", "true"), ("empty", ""), ("quote", "\"")];
    let structured = [("list", "[a, b]"), ("pair", "a: b"), ("again", "${n}"), ("lines", "a\nb\n"), ("tick", "it's")];
    plain.iter().chain(&structured).for_each(|(name, value)| variables.set(name, value, false));
    variables.set("token", "s3cret", true);
    variables.set("tokens", "{a: x, b: [y]}", true);
    variables
}

fn field(text: &str) -> Result<Value, Failure> {
    let mut object = json!({ "field": text });
    variables().substitute(&mut object).map(|_| object["field"].take())
}

#[test]
fn each_form_gives_what_it_gives_in_flux() {
    let cases = [
        ("${word}", "héLLo"),
        ("$word and $(word) and $", "$word and $(word) and $"),
        ("$${word} $$ $$${word}", "${word} $ $héLLo"),
        ("x${missing}", "x"),
        ("x${#word}", "x6"),
        ("${word^} ${word^^} ${word,} ${word,,}", "HéLLo HÉLLO héLLo héllo"),
        ("${missing:=a} ${missing:-b} ${missing=c} ${empty:=d} ${word:=e}", "a b c d héLLo"),
        ("${missing:+a} ${missing:?b} ${word:+c}", "a b héLLo"),
        ("${missing:=x-${n}-${empty:=y}}", "x-3-y"),
        ("x${missing:=}", "x"),
        ("${path:2} ${path:2:3} ${path:${n}:99} x${path:99}", "b.c/d.tar.gz b.c .c/d.tar.gz x"),
        ("${path: -2}", "a/b.c/d.tar.gz"),
        ("x${path:${missing:=-2}}", "xgz"),
        ("${path#*/} ${path##*/} ${path%.*} ${path%%.*}", "b.c/d.tar.gz d.tar.gz a/b.c/d.tar a/b"),
        ("${path#[a-c]?} ${path%[a-z]}", "b.c/d.tar.gz a/b.c/d.tar.gz"),
        (
            r"${path/./-} ${path//./-} ${path//\//_} ${path//./}",
            "a/b-c/d.tar.gz a/b-c/d-tar-gz a_b.c_d.tar.gz a/bc/dtargz",
        ),
        (
            "${path/#a/x} ${path/%gz/xz} ${path/#b/x} ${path/%gz/}",
            "x/b.c/d.tar.gz a/b.c/d.tar.xz a/b.c/d.tar.gz a/b.c/d.tar.gz",
        ),
        ("${again} ${lines}", "${n} ab"),
    ];
    for (text, expected) in cases {
        assert_eq!(field(text), Ok(expected.into()), "{text}");
    }
}

#[test]
fn the_result_is_read_as_yaml_again() {
    let cases = [
        ("${n}", json!(3)),
        ("${on}", json!(true)),
        ("${missing}", json!(null)),
        ("${list}", json!(["a", "b"])),
        ("${quote}${n}${quote}", json!("3")),
        ("${missing:=\"1.10\"}", json!("1.10")),
        ("*.${n}", json!("*.3")),
        ("${n} # ${pair}", json!("3 # a: b")),
        ("a: ${tick}\nb: ${list}\n", json!("a: it's\nb: [a, b]\n")),
    ];
    for (text, expected) in cases {
        assert_eq!(field(text), Ok(expected), "{text}");
    }
    let mut object = json!({ "items": ["${pair}"], "key-${n}": 1, "${n}": 2 });
    variables().substitute(&mut object).unwrap();
    assert_eq!(object, json!({ "items": [{ "a": "b" }], "key-3": 1, "3": 2 }));
}

#[test]
fn what_flux_cannot_read_fails_at_its_field_without_a_value() {
    let deep = "${a:=".repeat(5000);
    let texts =
        ["${}", "${a b}", "${a-b}", "${a", "${a:=b", "${a/b}", "${a#}", "${word:0:2}", "${path:3:${a:=-1}}", &deep];
    for text in texts.into_iter().chain(["${token}${pair}", "* ${token}${tick}"]) {
        let failure = field(text).unwrap_err();
        assert_eq!(failure.pointer, "/field");
        assert!(!format!("{failure:?}").contains("s3cret"));
    }
    let failure = variables().substitute(&mut json!({ "a${token}": { "b": "${" } })).unwrap_err();
    assert_eq!(failure.pointer, "/a${token}/b");
}

#[test]
fn a_result_past_the_limit_is_refused() {
    let mut variables = Variables::default();
    variables.set("a", &"a".repeat(500_000), false);
    for mut object in
        [json!({ "a": "${a//a/${a}}" }), json!({ "a": "${a}".repeat(9) }), json!({ "a": vec!["${a}\n"; 9] })]
    {
        assert!(variables.substitute(&mut object).unwrap_err().cause.contains("larger than"));
    }
}

#[test]
fn a_label_or_an_annotation_turns_it_off() {
    for marks in ["labels", "annotations"] {
        let mut object = json!({ "metadata": { marks: { SWITCH: "disabled" } }, "data": "${n} $$ ${" });
        let before = object.clone();
        assert_eq!(variables().substitute(&mut object), Ok(Effects::default()));
        assert_eq!(object, before);
    }
}

#[test]
fn secret_and_undefined_variables_are_reported() {
    let mut object = json!({ "a/b": ["${n}", "x${token:0:2}"], "c": "${tokens}", "d": "${gone}${set:=${token}}" });
    let effects = variables().substitute(&mut object).unwrap();
    assert_eq!(effects.secret_paths, ["/a~1b/1", "/c", "/d"]);
    assert_eq!(effects.undefined, BTreeSet::from(["gone".to_owned()]));
}

/// Kustomize writes its output with the library that Flux writes an object with.
#[test]
fn quotes_are_those_that_kustomize_writes() {
    let around = [
        "", " ", "a", "-", "- ", "? ", ":", ": ", "#", " #", "*", "'", "\"", "%", "{", ",", "---", "\n", " \n", "\t",
        "é", "🐛",
    ];
    let texts: Vec<_> = around.iter().flat_map(|before| around.map(|after| format!("{before}${{v}}{after}"))).collect();
    let fields: Map<_, _> = texts.iter().enumerate().map(|(index, text)| (format!("k{index}"), json!(text))).collect();
    let object = json!({ "apiVersion": "a.test/v1", "kind": "A", "metadata": { "name": "a" }, "spec": fields });
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.yaml"), object.to_string()).unwrap();
    std::fs::write(folder.path().join("kustomization.yaml"), "resources: [a.yaml]").unwrap();
    let output = Command::new(croft_test_tools::program("kustomize")).arg("build").arg(folder.path()).output().unwrap();
    let written = String::from_utf8(output.stdout).unwrap();
    for (index, text) in texts.iter().enumerate() {
        let style = match written.split_once(&format!("\n  k{index}: ")).unwrap().1.as_bytes()[0] {
            b'\'' => Style::SingleQuoted,
            b'"' => Style::DoubleQuoted,
            b'|' => Style::Block,
            _ => Style::Plain,
        };
        assert_eq!(Style::of(text, Place::Field), style, "{text:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn doubling_each_dollar_keeps_any_text(before in "[a${}:#'\"\\\\ \n\té🐛*-]{0,6}", after in "[a${}:#'\"\\\\ \n\té🐛*-]{0,6}") {
        let text = format!("{before}${after}");
        let doubled = text.replace('$', "$$");
        let mut object = json!({ "field": doubled, "items": [doubled], "keys": { &doubled: 1 } });
        prop_assert!(variables().substitute(&mut object).is_ok());
        prop_assert_eq!(object, json!({ "field": text, "items": [text], "keys": { &text: 1 } }));
    }

    #[test]
    fn a_secret_is_only_where_it_is_reported(text in r"(\$\{(token|word|missing)|[}:=#%/,\\*é1 -]|\$\{token\}){0,8}") {
        let mut object = json!({ "field": text });
        match variables().substitute(&mut object) {
            Ok(effects) => {
                effects.secret_paths.iter().for_each(|path| *object.pointer_mut(path).unwrap() = Value::Null);
                prop_assert!(!object.to_string().contains("s3cret"));
            }
            Err(failure) => prop_assert!(!failure.cause.contains("s3cret")),
        }
    }
}
