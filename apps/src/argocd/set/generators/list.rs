//! The `list` generator.

use croft_manifests::app::Twin;
use serde_json::Value;

use crate::argocd::set::parameters::{Parameters, of_document};
use crate::argocd::template::Style;
use crate::argocd::text::text;
use crate::reader::{Fields, Refused, parse_yaml};

pub(super) fn run(list: &Fields, style: Style) -> Result<Vec<Parameters>, Refused> {
    let mut all = Vec::new();
    for element in list.maps("elements") {
        if style == Style::Plain {
            check_strings(&element)?;
        }
        all.extend(element.value("").map(|element| element.map(|element| of_document(element, style))));
    }
    if let Some(text) = text(list, "elementsYaml") {
        let refuse = |cause: &str| list.refuse("elementsYaml", &format!("cannot be read: {cause}"), "correct it");
        let elements = parse_yaml(&text).map_err(|cause| refuse(&cause))?;
        if !elements.real().is_null() {
            all.extend(maps_in(&elements).ok_or_else(|| refuse("it is not a list of maps"))?);
        }
    }
    Ok(all)
}

pub(super) fn maps_in(list: &Twin<Value>) -> Option<Vec<Twin<Value>>> {
    let items = list.real().as_array().filter(|items| items.iter().all(Value::is_object))?;
    Some((0..items.len()).map(|index| list.as_ref().map(|list| list[index].clone())).collect())
}

fn check_strings(map: &Fields) -> Result<(), Refused> {
    for (key, value) in map.peek("").and_then(Value::as_object).into_iter().flatten() {
        match value {
            Value::String(_) => {}
            Value::Object(_) if key == "values" => check_strings(&map.at(key))?,
            _ => return Err(map.refuse(key, "is not a string", "put it in quotes, or set `goTemplate`")),
        }
    }
    Ok(())
}
