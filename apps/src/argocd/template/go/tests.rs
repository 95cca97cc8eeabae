use std::fs;
use std::process::Command;

use croft_test_tools::program;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn parameters() -> Value {
    json!({
        "name": "My_web.App", "path": "apps/a/config.json", "on": true, "off": false, "none": "", "count": 3,
        "big": 12_345_678, "half": 0.5, "list": ["b", "a", "", "b"], "map": {"z": 1, "a": {"b": "<c>"}},
    })
}

fn rendered(text: &str) -> Result<String, String> {
    render(text, &as_go_reads_it(&parameters()), MissingKey::Nothing)
}

/// One to a line.
const CASES: &str = r#"{{.name}} {{ .count }} {{.big}} {{.half}} {{.list}} {{.map}} {{$.map.a.b}} {{(.map.a).b}} {{-3}} {{1.5}}
a  {{- .on -}}  b {{/* }} */}} c {{- /* d */ -}} e {{ "}}\"\n" }} {{ `{{\n` }}
{{if .off}}a{{else if .none}}b{{else}}c{{end}} {{with .map.a}}{{.b}}{{end}} {{with .no}}a{{else with .name}}{{.}}{{end}}
{{range $i, $x := .list}}{{if not $x}}{{continue}}{{end}}{{$i}}{{.}}{{end}} {{range .no}}a{{else}}b{{end}}
{{range $k, $v := .map}}{{$k}}{{break}}{{end}} {{range $v := .map}}{{$v}}{{end}}
{{$a := 1}}{{if .on}}{{$a = 2}}{{$a := 3}}{{end}}{{$a}} {{with $b := .name}}{{$b | lower}}{{end}}
{{and .on .name}} {{and .off (fail "x")}} {{or .none .count}} {{.off | or .none}} {{all 1 0}} {{any 0 1}} {{empty .no}}
{{eq .name "a" "My_web.App"}} {{eq .no "a"}} {{ne .on true}} {{lt "a" "b"}} {{le 2 2}} {{gt .half 1.5}} {{ge 1 2}}
{{.no | default "d"}} {{default 1 .count}} {{coalesce .no .none "c"}} {{.on | ternary "y" "n"}} {{kindIs "float64" .count}}
{{int .big}} {{int64 "7"}} {{atoi "x"}} {{add 1 .count "2"}} {{add1 1}} {{sub 1 2}} {{mul 2 3}} {{div 7 2}} {{mod 7 2}} {{max 1 2}} {{min 1 2}}
{{len .list}} {{len .name}} {{index .list 1}} {{index .map "a" "b"}} {{slice .list 1}} {{slice .list 1 2}} {{first .list}} {{last .list}}
{{rest .list}} {{initial .list}} {{reverse .list}} {{append .list 1}} {{prepend .list 1}} {{concat .list (list 1)}} {{list}}
{{has "a" .list}} {{has "a" .no}} {{without .list "b"}} {{compact .list}} {{uniq .list}} {{sortAlpha .list}}
{{dict "a" 1 "b"}} {{get .map "z"}}{{get .map "y"}} {{hasKey .map "z"}} {{keys .map | sortAlpha}} {{pick .map "z"}} {{omit .map "z"}}
{{dig "a" "b" "no" .map}} {{dig "a" "x" "no" .map}} {{dig "name" "no" .}} {{deepCopy .map}}
{{upper .name}} {{title "a b-c_d"}} {{trim " a "}} {{trimAll "ab" "abcba"}} {{trimPrefix "My" .name}} {{trimSuffix "p" .name}} {{nospace "a b"}}
{{trunc 2 .name}} {{trunc -3 .name}} {{trunc 99 .name}} {{substr 1 3 .name}} {{substr 3 -1 .name}} {{replace "p" "q" .name}} {{repeat 2 "ab"}}
{{indent 2 "a\nb"}}{{nindent 1 "c"}} {{base .path}} {{base "a/"}} {{base ""}} {{dir .path}} {{dir "a"}} {{dir "/a"}} {{ext .path}} {{ext "a.b/c"}}
{{regexFind "[a-z]+" .name}} {{regexMatch "^M" .name}} {{regexReplaceAll "(p+)" .name "${1}!"}} {{regexReplaceAllLiteral "p" .name "$1"}} {{regexSplit "[_.]" .name -1}}
{{toString .big}} {{cat "a" 1 .no}} {{quote .name 1}} {{squote .on}} {{join "," .list}} {{join "," "a"}} {{print "a" 1 2 "b"}}
{{printf "%s-%d %v %q %t 100%% %03d %4s" "a" 1 .count "b" true 7 "c"}}
{{b64enc .name}} {{b64dec "YQ=="}} {{sha256sum "a"}} {{toJson .map}} {{toRawJson .map}} {{toJson .big}} {{(fromJson "{\"a\":2}").a}}
{{toYaml (dict "b" .big "a" (dict "c" .on))}} {{toYaml .list}} {{toYaml .name}} {{(fromYaml "a: [1]").a}} {{fromYamlArray "- a"}}
{{contains "web" .name}} {{hasPrefix "M" .name}} {{hasSuffix "M" .name}} {{splitList "/" .path}} {{(split "/" .path)._1}}"#;

/// Helm has Go's own templates, and Sprig.
#[test]
fn every_construct_and_function_gives_what_go_gives() {
    let chart = tempfile::tempdir().unwrap();
    let values = json!({"cases": Vec::from_iter(CASES.lines()), "parameters": parameters()});
    let template = "results:\n{{- range .Values.cases}}\n- {{tpl . $.Values.parameters | toJson}}\n{{- end}}\n";
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: oracle, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("values.yaml"), values.to_string()).unwrap();
    fs::write(chart.path().join("templates/all.yaml"), template).unwrap();
    let output = Command::new(program("helm")).arg("template").arg(chart.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let output = String::from_utf8(output.stdout).unwrap();
    let results = output.lines().filter_map(|line| serde_json::from_str::<String>(line.strip_prefix("- ")?).ok());
    assert_eq!(results.clone().count(), CASES.lines().count());
    for (case, expected) in CASES.lines().zip(results) {
        assert_eq!(rendered(case), Ok(expected), "{case}");
    }
    let words = Vec::from_iter(CASES.split(|it: char| !it.is_alphanumeric()));
    let names = functions::NAMES.split(' ').chain(text_functions::NAMES.split(' '));
    assert_eq!(Vec::from_iter(names.filter(|name| !words.contains(name))), ["normalize", "slugify"]);
}

#[test]
fn what_only_argo_cd_has_works_too() {
    let text = r#"{{normalize .name}} {{slugify .name}} {{slugify 8 .name}} {{slugify 8 false .name}} {{.no.more}}"#;
    assert_eq!(rendered(text).unwrap(), "my-web.app my-web-app my-web my-web-a <no value>");
    let labels = json!({"metadata": {"labels": {"a": "b"}}});
    assert_eq!(render(r#"[{{index .metadata.labels "c"}}]"#, &labels, MissingKey::Error).unwrap(), "[]");
}

#[test]
fn a_mistake_is_named_and_work_is_bounded() {
    let deep = format!("{{{{{}", "(".repeat(10_000));
    let cases = [
        ("{{randAlpha 3}}", "the function `randAlpha` is not supported"),
        ("{{if .off}}{{now}}{{end}}", "the function `now`"),
        ("{{path.basename}}", "the function `path`"),
        ("{{.a-b}}", "`-` is not expected"),
        ("{{if .on}}", "has no `end`"),
        ("{{end}}", "belongs to nothing"),
        ("{{.name", "has no `}}`"),
        ("{{.name.first}}", "a string has no key `first`"),
        ("{{upper .no}}", "`upper` cannot work on these arguments (a missing value)"),
        (r#"{{eq .on "true"}}"#, "`eq` cannot work"),
        ("{{$a}}", "`$a` is not defined"),
        (r#"{{repeat 99999999999 "a"}}"#, "`repeat` cannot work"),
        (r#"{{$a := "a"}}{{range splitList "" (repeat 99 "a")}}{{$a = cat $a $a}}{{end}}"#, "too much work"),
        (r#"{{$a := 1}}{{range splitList "" (repeat 999 "a")}}{{$a = list $a}}{{end}}"#, "too much work"),
        (&deep, "nested more than"),
    ];
    for (text, words) in cases {
        assert!(rendered(text).is_err_and(|error| error.contains(words)), "{text}: {:?}", rendered(text));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
    #[test]
    fn no_text_makes_it_panic(text in r#"(\{\{|\}\}|[ ().$|"`é1,=\\-]|:=|if |range |else|end|\.list){0,14}"#) {
        let _ = rendered(&text);
    }

    #[test]
    fn no_arguments_make_a_function_panic(picks in prop::collection::vec(0..9_usize, 0..4)) {
        let pool = json!([null, true, -1, 0, 1, "", "é-%é/", [], {"a": 1}]);
        let arguments = Vec::from_iter(picks.iter().map(|pick| pool[pick].clone()));
        for name in functions::NAMES.split(' ').chain(text_functions::NAMES.split(' ')) {
            let _ = functions::call(name, &arguments);
        }
    }
}
