use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

#[test]
fn maps_are_merged_and_all_else_is_replaced() {
    let earlier = Twin::secret_value(json!({ "a": { "b": 1, "c": [1, 2], "d": "x" }, "e": { "f": 1 } }));
    let all = merged(earlier, Twin::plain(json!({ "a": { "c": [3], "d": null }, "e": 2 })));
    let all = merged(all, Twin::plain(Value::Null));
    assert_eq!(*all.real(), json!({ "a": { "b": 1, "c": [3], "d": null }, "e": 2 }));
    assert_eq!(*all.harmless(), json!({ "a": { "b": 2, "c": [3], "d": null }, "e": 2 }));
}

/// What the real Helm makes of the same argument, on top of the same values.
fn by_helm(base: &Value, flag: &str, argument: &str) -> Option<Value> {
    let chart = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| std::fs::write(chart.path().join(path), text).unwrap();
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    write("Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n");
    write("templates/a.yaml", "values: {{ toJson .Values }}\n");
    write("base.yaml", &base.to_string());
    let mut helm = Command::new(croft_test_tools::program("helm"));
    let output =
        helm.current_dir(chart.path()).args(["template", ".", "-f", "base.yaml", flag, argument]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    Some(serde_json::from_str(text.split_once("values: ")?.1).unwrap())
}

#[test]
fn a_path_is_set_as_helm_sets_it() {
    let base = json!({ "map": { "kept": 1 }, "list": [{ "kept": 1 }, "text"], "text": "x" });
    let cases = [
        ("map.a", r"1,map.b=007,c=TRUE,d=1.5,e=-3,f=0,g={a,2},h=a\,b,i=,j={}", Typing::Guessed),
        (r"map.a\.b/c", "x=y\n", Typing::Guessed),
        ("list[0].a", "1,list[1].b=2,list[3][1]=3", Typing::Guessed),
        ("map", "1,g={true,2}", Typing::Text),
        ("map.a", r"{a,b\c", Typing::Literal),
        ("a", "pass,word", Typing::Guessed),
        ("a", "{x", Typing::Guessed),
        ("text.a", "1", Typing::Guessed),
        ("map[0]", "1", Typing::Guessed),
        ("list[x]", "1", Typing::Guessed),
    ];
    for (path, value, typing) in cases {
        let flag = match typing {
            Typing::Guessed => "--set",
            Typing::Text => "--set-string",
            Typing::Literal => "--set-literal",
        };
        let mut ours = base.clone();
        let ours = set(&mut ours, path, value, typing).ok().map(|_| ours);
        assert_eq!(ours, by_helm(&base, flag, &format!("{path}={value}")), "{path}={value}");
    }
}

#[test]
fn a_path_past_the_limits_is_refused() {
    for path in ["a[1001]".to_owned(), "a.".repeat(40) + "a", "a..b".to_owned()] {
        assert_eq!(set(&mut Value::Null, &path, "1", Typing::Guessed), Err(SetError::BadPath));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn exactly_the_secret_values_get_stand_ins(steps in prop::collection::vec((r"[ab](\.[ab]|\[[01]\]){0,2}", any::<[bool; 3]>()), 0..8)) {
        let mut all = Twin::plain(json!({}));
        for (path, [is_secret, is_list, is_merged]) in steps {
            let word = if is_secret { "hunter2" } else { "open" };
            let text = if is_list { format!("{{{word},{word}}}") } else { word.to_owned() };
            let text = if is_secret { Twin::secret_text(text) } else { Twin::plain(text) };
            let base = if is_merged { Twin::plain(json!({})) } else { all.clone() };
            if let Ok(changed) = with_set(base, &path, &text, Typing::Guessed) {
                all = if is_merged { merged(all, changed) } else { changed };
            }
        }
        let stand_in = Twin::secret_text("hunter2".to_owned());
        prop_assert_eq!(all.harmless().to_string(), all.real().to_string().replace("hunter2", stand_in.harmless()));
    }
}
