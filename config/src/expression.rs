//! Conditions on an object, in the Common Expression Language, at a bounded cost.
//!
//! An evaluation cannot be interrupted, so its steps are estimated first, from the expression and the object.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{EntryExpr, Expr};
use cel::extractors::This;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, Value};
use serde_json::Value as Json;

const MOST_BYTES: usize = 2000;
const MOST_DEPTH: u16 = 32;
/// Of macros such as `all` and `map` inside or after one another. Each can multiply the size of a value.
const MOST_LOOPS: usize = 3;
const MOST_STEPS: u64 = 1_000_000;
/// Of a compiled regular expression, and what compiling one counts as.
const PATTERN_BYTES: usize = 1 << 20;
const PATTERN_STEPS: u64 = 2000;

static LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

/// A condition whose variables are the top-level fields of an object, such as `spec` and `status`.
#[derive(Clone)]
pub struct Expression {
    text: String,
    tree: Arc<IdedExpr>,
}

/// Why an [`Expression`] has no answer for an object. It never holds one of the object's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvaluationError {
    /// With the name, if the expression spells it out.
    #[error("reads {}, which is not there", .0.as_ref().map_or_else(|| "a field".into(), |name| format!("`{name}`")))]
    Missing(Option<String>),
    #[error("gives something other than true or false")]
    NotBoolean,
    #[error("could take more than {MOST_STEPS} steps for this object")]
    TooCostly,
    #[error("uses a value in a way that its type does not allow")]
    Mismatch,
}

impl Expression {
    /// The error follows "an expression that".
    pub(crate) fn compile(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("is longer than {MOST_BYTES} bytes"));
        }
        // The crate's other parser is generated, and far larger.
        let parser = PrattParser::new().max_recursion_depth(MOST_DEPTH).enable_optional_syntax(true);
        let tree = parser.parse(text).map_err(|errors| match errors.errors.first() {
            Some(error) => {
                format!("is not valid CEL, at its line {}, column {}: {}", error.pos.0, error.pos.1, error.msg)
            }
            None => "is not valid CEL".into(),
        })?;
        if depth(&tree, |_| true) > 2 * usize::from(MOST_DEPTH) {
            return Err("is nested too deeply".into());
        }
        if depth(&tree, |node| matches!(node, Expr::Comprehension(_))) > MOST_LOOPS {
            return Err(format!(
                "has more than {MOST_LOOPS} of all, exists, filter and map inside or after one another"
            ));
        }
        Ok(Self { text: text.to_owned(), tree: Arc::new(tree) })
    }

    /// Whether the condition is true of `object`.
    pub fn holds(&self, object: &Json) -> Result<bool, EvaluationError> {
        let (references, mut context, mut longest) = (self.tree.references(), Context::with_env(LIBRARY.clone()), 1);
        for (name, field) in object.as_object().into_iter().flatten().filter(|(name, _)| references.has_variable(name))
        {
            context.add_variable_from_value(name, convert(field, &mut longest));
        }
        if steps(&self.tree, longest) > MOST_STEPS {
            return Err(EvaluationError::TooCostly);
        }
        context.add_function("matches", matches).map_err(|_| EvaluationError::Mismatch)?;
        match context.resolve(&self.tree) {
            Ok(Value::Bool(answer)) => Ok(answer),
            Ok(_) => Err(EvaluationError::NotBoolean),
            Err(ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name)) => {
                Err(EvaluationError::Missing(self.text.contains(name.as_str()).then(|| name.to_string())))
            }
            Err(ExecutionError::IndexOutOfBounds(_)) => Err(EvaluationError::Missing(None)),
            Err(_) => Err(EvaluationError::Mismatch),
        }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// The crate's own sets no limit, and brings parts of `regex` that croft does without.
fn matches(This(text): This<Arc<String>>, pattern: Arc<String>) -> Result<bool, ExecutionError> {
    let compiled = regex::RegexBuilder::new(&pattern).size_limit(PATTERN_BYTES).build();
    Ok(compiled.map_err(|error| ExecutionError::function_error("matches", error))?.is_match(&text))
}

/// Whole numbers are `int`, as in Kubernetes. `longest` becomes the length of the longest list or map.
fn convert(json: &Json, longest: &mut u64) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => {
            *longest = (items.len() as u64).max(*longest);
            Vec::from_iter(items.iter().map(|item| convert(item, longest))).into()
        }
        Json::Object(fields) => {
            *longest = (fields.len() as u64).max(*longest);
            let wanted = fields.iter().filter(|(name, _)| *name != "managedFields");
            wanted.map(|(name, field)| (name.clone(), convert(field, longest))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn parts(node: &IdedExpr) -> Vec<&IdedExpr> {
    fn of_entry(entry: &EntryExpr) -> Vec<&IdedExpr> {
        match entry {
            EntryExpr::StructField(field) => vec![&field.value],
            EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
        }
    }
    match &node.expr {
        Expr::Unspecified | Expr::Ident(_) | Expr::Literal(_) => Vec::new(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map.entries.iter().flat_map(|entry| of_entry(&entry.expr)).collect(),
        Expr::Struct(fields) => fields.entries.iter().flat_map(|entry| of_entry(&entry.expr)).collect(),
        Expr::Comprehension(each) => vec![&each.iter_range, &each.loop_cond, &each.loop_step, &each.result],
    }
}

/// The most nodes that `counts` on any way from `node` to a leaf.
fn depth(node: &IdedExpr, counts: fn(&Expr) -> bool) -> usize {
    usize::from(counts(&node.expr)) + parts(node).into_iter().map(|part| depth(part, counts)).max().unwrap_or(0)
}

/// How many items `node` may have, if each field that it reads has `longest`.
fn items(node: &IdedExpr, longest: u64) -> u64 {
    match &node.expr {
        Expr::Ident(_) => longest,
        Expr::Literal(_) => 1,
        Expr::Comprehension(each) => items(&each.iter_range, longest),
        _ => parts(node).into_iter().map(|part| items(part, longest)).fold(0, u64::saturating_add),
    }
}

fn steps(node: &IdedExpr, longest: u64) -> u64 {
    let once = parts(node).into_iter().map(|part| steps(part, longest)).fold(1, u64::saturating_add);
    match &node.expr {
        Expr::Comprehension(each) => {
            let range = steps(&each.iter_range, longest);
            once.saturating_sub(range).saturating_mul(items(&each.iter_range, longest)).saturating_add(range)
        }
        Expr::Call(call) if call.func_name == "matches" => once.saturating_add(PATTERN_STEPS),
        // These go through their operands' items.
        Expr::Call(call) if matches!(call.func_name.as_str(), "@in" | "_+_") && !is_accumulation(&call.args) => {
            once.saturating_add(items(node, longest))
        }
        _ => once,
    }
}

/// `map` and `filter` add one item at a time to a variable that no expression can name.
fn is_accumulation(operands: &[IdedExpr]) -> bool {
    matches!(operands.first().map(|first| &first.expr), Some(Expr::Ident(name)) if name.starts_with('@'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn holds(text: &str, object: &Json) -> Result<bool, EvaluationError> {
        Expression::compile(text).unwrap().holds(object)
    }

    #[test]
    fn conditions_as_people_write_them_for_flux_are_answered() {
        let conditions = json!([{"type": "Ready", "status": "True", "observedGeneration": 2}, {"type": "Other"}]);
        let object = json!({"metadata": {"generation": 2}, "status": {"conditions": conditions, "ready": 3}});
        for (text, answer) in [
            ("status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')", true),
            ("status.conditions.exists(e, e.type == 'Ready' && e.observedGeneration == metadata.generation)", true),
            ("status.ready - 1 >= 2 && status.ready > 2.5", true),
            ("has(status.phase) && status.phase == 'Failed'", false),
            ("status.?phase.orValue('none') in ['none', 'Running']", true),
            ("status.conditions[0].type.matches('^Re')\r\n  && size(status.conditions) == 2", true),
        ] {
            assert_eq!(holds(text, &object), Ok(answer), "{text}");
        }
    }

    #[test]
    fn an_error_names_a_missing_field_and_never_a_value() {
        let object = json!({"spec": {"password": "hunter2", "map": {}}});
        let missing = |name: Option<&str>| Err(EvaluationError::Missing(name.map(str::to_owned)));
        assert_eq!(holds("status.ready", &object), missing(Some("status")));
        assert_eq!(holds("spec.ready", &object), missing(Some("ready")));
        assert_eq!(holds("spec.map[spec.password]", &object), missing(None));
        assert_eq!(holds("spec.password", &object), Err(EvaluationError::NotBoolean));
        assert_eq!(holds("int(spec.password) > 1", &object), Err(EvaluationError::Mismatch));
    }

    #[test]
    fn what_could_take_too_long_is_not_evaluated() {
        let with = |count| json!({"spec": {"list": Vec::from_iter(0..count)}});
        let cubic = "spec.list.all(a, spec.list.all(b, spec.list.all(c, a + b + c >= 0)))";
        assert_eq!(holds(cubic, &with(5)), Ok(true));
        assert_eq!(holds(cubic, &with(1000)), Err(EvaluationError::TooCostly));
        assert_eq!(holds("spec.list.all(a, a in spec.list)", &with(5000)), Err(EvaluationError::TooCostly));
        assert_eq!(holds("spec.list.filter(a, a < 0).all(a, false)", &with(2000)), Ok(true));
        for (text, cause) in [
            (format!("[1]{} == []", ".map(x, [x, x])".repeat(40)), "nested too deeply|more than 3"),
            (format!("[1]{} == []", ".map(x, [x, x])".repeat(4)), "more than 3"),
            (format!("{}1{}", "[".repeat(900), "]".repeat(900)), "not valid CEL"),
            (format!("1{} > 0", "+1".repeat(900)), "nested too deeply|not valid CEL"),
            ("a".repeat(2001), "longer than"),
        ] {
            let error = Expression::compile(&text).unwrap_err();
            assert!(cause.split('|').any(|cause| error.contains(cause)), "{error}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn no_text_makes_it_panic(words in prop::collection::vec(prop::sample::select(&[
            "status", ".a", ".?a", "[", "]", "(", ")", "{", "}", ":", ",", ".all(x, ", ".map(x, ", "has(", "x", "0", "1u", "1e999",
            "-", "9223372036854775807", "+", "/", "%", "*", "==", " in ", "?", "!", "&&", "'é'", "'", "\\", "b'\\xff'", ".size()", "\n",
        ][..]), 1..9)) {
            if let Ok(expression) = Expression::compile(&words.concat()) {
                let _ = expression.holds(&json!({"status": {"a": [1, "é", null, {}]}}));
            }
        }
    }
}
